import { messageOf, UserError } from '../errors.ts';
import { type Flag, flag } from './flags.ts';
import { readYamlFile } from './yaml-file.ts';

/** Flags by their camelCase key: `leaseDuration` is `--lease-duration` and `SPOKESYNC_LEASE_DURATION`. */
export type Flags = Record<string, Flag>;
export type OptionsOf<F extends Flags> = { [Key in keyof F]: ReturnType<F[Key]['parse']> };

const CONFIG_FLAG = flag.string(
  'YAML or JSON file with flag names as keys. Flags beat variables, which beat the file.',
);

/** A value as the user wrote it, and where, for messages. */
interface Setting {
  text: string;
  origin: string;
}

const nameOf = (key: string) => key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);

function variablesOf(key: string, definition: Flag): string[] {
  return [`SPOKESYNC_${nameOf(key).replaceAll('-', '_').toUpperCase()}`, ...definition.env];
}

/** A flag beats the environment, which beats the `--config` file, which beats the default. */
export function parseOptions<F extends Flags>(flags: F, argv: readonly string[], env: NodeJS.ProcessEnv): OptionsOf<F> {
  const fromArguments = readArguments({ ...flags, config: CONFIG_FLAG }, argv);
  const given = (key: string, definition: Flag) => fromArguments.get(key) ?? readEnvironment(key, definition, env);
  const configPath = given('config', CONFIG_FLAG)?.text;
  const fromFile = configPath ? readConfigFile(flags, configPath) : undefined;
  const entries = Object.entries(flags).map(([key, definition]) => [
    key,
    resolveValue(key, definition, given(key, definition) ?? fromFile?.get(key)),
  ]);
  return Object.fromEntries(entries) as OptionsOf<F>;
}

function resolveValue(key: string, definition: Flag, setting: Setting | undefined): unknown {
  if (definition.required && !setting?.text) {
    throw new UserError(`--${nameOf(key)} is required (or set ${variablesOf(key, definition).join(' or ')})`);
  }
  if (!setting) return definition.defaultText === undefined ? undefined : definition.parse(definition.defaultText);
  try {
    return definition.parse(setting.text);
  } catch (error) {
    const shown = definition.secret ? '' : ` ${JSON.stringify(setting.text)}`;
    const origin = setting.origin && ` (from ${setting.origin})`;
    throw new UserError(`invalid value${shown} for --${nameOf(key)}${origin}: ${messageOf(error)}`);
  }
}

function readArguments(flags: Flags, argv: readonly string[]): Map<string, Setting> {
  const settings = new Map<string, Setting>();
  const rest = [...argv];
  for (let argument = rest.shift(); argument !== undefined; argument = rest.shift()) {
    const [, name, inline] = /^--([^=]+)(?:=(.*))?$/s.exec(argument) ?? [];
    if (name === undefined) {
      // A stray word may be a URL with a password, whose flag was forgotten.
      const shown = /^[\w-]+$/.test(argument) ? `"${argument}"` : `at position ${argv.length - rest.length}`;
      throw new UserError(`unexpected argument ${shown}; flags are written --name value or --name=value`);
    }
    const [key, definition] = Object.entries(flags).find(([candidate]) => nameOf(candidate) === name) ?? [];
    if (!key || !definition) throw new UserError(`unknown flag --${name}; see --help`);
    const text = inline ?? takeValue(definition, rest);
    if (text === undefined) throw new UserError(`--${name} needs a value`);
    const earlier = definition.type === 'list' ? settings.get(key) : undefined;
    settings.set(key, { text: earlier ? `${earlier.text},${text}` : text, origin: '' });
  }
  return settings;
}

function takeValue(definition: Flag, rest: string[]): string | undefined {
  const next = rest[0];
  if (definition.type === 'boolean') return next === 'true' || next === 'false' ? rest.shift() : 'true';
  return next?.startsWith('--') ? undefined : rest.shift();
}

/** An empty variable counts as unset, which is what templates produce for a value that nobody gave. */
function readEnvironment(key: string, definition: Flag, env: NodeJS.ProcessEnv): Setting | undefined {
  for (const variable of variablesOf(key, definition)) {
    const text = env[variable];
    if (text) return { text, origin: variable };
  }
  return undefined;
}

function readConfigFile(flags: Flags, path: string): Map<string, Setting> {
  const document = readYamlFile(path, '--config file');
  const settings = new Map<string, Setting>();
  for (const [name, value] of Object.entries(document)) {
    const key = Object.keys(flags).find((candidate) => candidate === name || nameOf(candidate) === name);
    if (!key) throw new UserError(`unknown key ${JSON.stringify(name)} in ${path}`);
    if (settings.has(key)) throw new UserError(`${nameOf(key)} is given twice in ${path}`);
    if (value === null) continue;
    const items: unknown[] = Array.isArray(value) && flags[key]?.type === 'list' ? value : [value];
    if (items.some((item) => typeof item === 'object')) {
      throw new UserError(`invalid value for ${name} in ${path}: expected a plain value`);
    }
    settings.set(key, { text: items.join(','), origin: path });
  }
  return settings;
}

interface FlagReference {
  /** With its dashes. */
  name: string;
  /** What the value looks like; empty for a switch. */
  value: string;
  variables: string[];
  defaultText: string;
  required: boolean;
  description: string;
}

/** One row per flag, for help and for the reference tables. */
export function describeFlags(flags: Flags): FlagReference[] {
  return Object.entries({ ...flags, config: CONFIG_FLAG }).map(([key, definition]) => ({
    name: `--${nameOf(key)}`,
    value: definition.type === 'boolean' ? '' : (definition.choices?.join('|') ?? definition.type),
    variables: variablesOf(key, definition),
    defaultText: definition.defaultText ?? '',
    required: definition.required,
    description: definition.description,
  }));
}

export function helpText(flags: Flags): string {
  const entries = describeFlags(flags).map(({ name, value, variables, defaultText, required, description }) => {
    const notes = [required && 'required', defaultText && `default ${defaultText}`, variables.join(' or ')];
    return `  ${name}${value && ` <${value}>`}  (${notes.filter(Boolean).join('; ')})\n      ${description}\n`;
  });
  return entries.join('');
}
