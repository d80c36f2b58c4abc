import { formatDuration } from '../duration.ts';
import { messageOf, UserError } from '../errors.ts';
import { LOG_LEVELS } from '../telemetry/logger.ts';
import { type Flag, flag } from './flags.ts';
import { readYamlFile } from './yaml-file.ts';

/** Flags by their camelCase key: `leaseDuration` is `--lease-duration` and `SPOKESYNC_LEASE_DURATION`. */
export type Flags = Record<string, Flag>;
export type OptionsOf<F extends Flags> = { [Key in keyof F]: ReturnType<F[Key]['parse']> };

const DAY_MS = 86_400_000;

export const commonFlags = {
  kubeconfig: flag.string(
    'Kubeconfig file. Without it: KUBECONFIG, ~/.kube/config, then the service account of the pod.',
  ),
  context: flag.string('Kubeconfig context to use instead of the current one.'),
  namespace: flag.string("Namespace for the Lease and the stored state. Without it: the pod's own, else spokesync.", {
    env: 'POD_NAMESPACE',
  }),
  metricsListen: flag.address('Address that serves /metrics, /healthz and /readyz.', { default: ':8384' }),
  clusterId: flag.string(
    'Identity of this cluster: a literal, configmap (kube-system/cluster-identity), or auto (that ConfigMap, else the UID of kube-system). An agent defaults to auto, a hub to none.',
  ),
  leaderElect: flag.boolean('Let only the replica that holds a Lease act.', { default: true }),
  leaseDuration: flag.duration('How long a standby waits for a silent leader.', {
    default: '15s',
    min: 1,
    max: DAY_MS,
  }),
  renewDeadline: flag.duration('How long a leader goes on without renewing its Lease.', { default: '10s', min: 1 }),
  retryPeriod: flag.duration('Time between renewals of the Lease.', { default: '2s', min: 1 }),
  maxConcurrentWorkers: flag.integer('How many items each controller works on at once.', { default: 10, min: 1 }),
  syncPeriod: flag.duration('Time between checks of everything, in case a notice was lost.', {
    default: '1m',
    min: 1,
    max: 7 * DAY_MS,
  }),
  kubeQps: flag.number('Most Kubernetes requests a second; 0 leaves the limit to the API server.', { default: 0 }),
  kubeBurst: flag.integer('Requests that may go out at once under --kube-qps. Without it: twice that rate.', {
    min: 1,
  }),
  controllers: flag.list('Controllers to run: * is all, name adds one, -name leaves one out.', { default: ['*'] }),
  dryRun: flag.boolean('Log what would change, and change nothing.'),
  logLevel: flag.choice('Least severe level that is logged.', LOG_LEVELS, { default: 'info' }),
};

export type CommonOptions = OptionsOf<typeof commonFlags>;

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

export function checkLeaseTimings({ retryPeriod, renewDeadline, leaseDuration }: CommonOptions): void {
  const refuse = (shorter: string, shorterMs: number, longer: string, longerMs: number) => {
    throw new UserError(
      `${shorter} (${formatDuration(shorterMs)}) must be shorter than ${longer} (${formatDuration(longerMs)})`,
    );
  };
  if (renewDeadline >= leaseDuration) refuse('--renew-deadline', renewDeadline, '--lease-duration', leaseDuration);
  if (retryPeriod >= renewDeadline) refuse('--retry-period', retryPeriod, '--renew-deadline', renewDeadline);
}

/** Reads `--controllers`. A list of exclusions alone starts from all. */
export function enabledControllers<Name extends string>(setting: readonly string[], known: readonly Name[]): Set<Name> {
  for (const entry of setting) {
    if (entry !== '*' && !known.some((name) => entry === name || entry === `-${name}`)) {
      throw new UserError(`invalid value ${JSON.stringify(entry)} for --controllers: expected *, ${known.join(', ')}`);
    }
  }
  const all = setting.includes('*') || setting.every((entry) => entry.startsWith('-'));
  return new Set(known.filter((name) => (all || setting.includes(name)) && !setting.includes(`-${name}`)));
}

export interface FlagReference {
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
