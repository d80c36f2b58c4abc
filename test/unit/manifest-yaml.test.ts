import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { dump } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { parseJson } from '../../shared/json.ts';
import { ReadError } from '../../shared/manifests/reader.ts';
import { programPath } from '../support/index.ts';
import { readObjects } from '../support/manifest-streams.ts';

const HEAD = 'apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\n';
const widget = (value: string) => `${HEAD}spec:\n  v: ${value}\n`;
const valuesOf = async (text: string | Uint8Array, file?: string) =>
  (await readObjects(text, file)).map((object) => object.spec.v);

/** YAML, and the JSON that it stands for. */
const VALUES: [string, string][] = [
  ['0755', '493'],
  ['0o17', '15'],
  ['0O17', '15'],
  ['+0x_ff', '255'],
  ['-0b101', '-5'],
  ['0998', '998'],
  ['00', '0'],
  ['1__2_', '12'],
  ['_1', '"_1"'],
  ['2.50', '2.5'],
  ['3.', '3'],
  ['-.25', '-0.25'],
  ['.2_5', '0.25'],
  ['._5', '"._5"'],
  ['5E2', '500'],
  ['1e999', '"1e999"'],
  ['0x', '"0x"'],
  ['0x1p4', '"0x1p4"'],
  ['0xFFFFFFFFFFFFFFFFF', '"0xFFFFFFFFFFFFFFFFF"'],
  ['9223372036854775807', '9223372036854775807'],
  ['-9223372036854775808', '-9223372036854775808'],
  ['0x20000000000001', '9007199254740993'],
  ['22:22', '"22:22"'],
  ['10.0.0.1', '"10.0.0.1"'],
  ['2031-12-01', '"2031-12-01"'],
  ['2031-12-01 10:00:00', '"2031-12-01 10:00:00"'],
  ['[Y, NO, On, oFF, True, nULL, Null]', '[true,false,true,"oFF",true,"nULL",null]'],
  [`["yes", 'no', "010"]`, '["yes","no","010"]'],
  ['<<', '"<<"'],
  ['[!!str 010, !!int "7", !!float 2, !!bool "on", !!null ""]', '["010",7,2,true,null]'],
  ['!!binary w6Q=', '"ä"'],
  ['{yes: 1, 0x10: 2, 2.50: 3, 1e7: 4, 3.14159265: 5}', '{"true":1,"16":2,"2.5":3,"1e+07":4,"3.1415927":5}'],
  ['{9007199254740993: a}', '{"9007199254740993":"a"}'],
  ['{k: 1, k: 2}', '{"k":2}'],
  ['{"<<": 1, "null": 2, "[object Object]": 3}', '{"<<":1,"null":2,"[object Object]":3}'],
  ['{__proto__: {a: 1}, constructor: 2}', '{"__proto__":{"a":1},"constructor":2}'],
  ['[&b {80: a, x: a}, {<<: *b, 80: b}]', '[{"80":"a","x":"a"},{"80":"b","x":"a"}]'],
  ['[&b {x: merged}, {x: own, <<: *b}]', '[{"x":"merged"},{"x":"merged"}]'],
  ['[&a {x: 1}, &b {x: 2, z: 2}, {<<: [*a, *b]}]', '[{"x":1},{"x":2,"z":2},{"x":1,"z":2}]'],
  ['[&a {x: 1}, &b {z: 2}, {<<: *a, <<: *b}]', '[{"x":1},{"z":2},{"x":1,"z":2}]'],
  ['[&k name, {*k : 1}]', '["name",{"name":1}]'],
  ['|+\n    a\n\n', '"a\\n\\n\\n"'],
  ['>-\n    a\n    b\n\n     c', '"a b\\n\\n c"'],
  ['|\n    ---\n    cat <<EOF', '"---\\ncat <<EOF\\n"'],
  ['"\\u00e4\\x41\\t\\U0001F600"', '"äA\\t😀"'],
  ['?a', '"?a"'],
  ['{"a":[1], b: }', '{"a":[1],"b":null}'],
  ['a #b', '"a"'],
  ['a#b', '"a#b"'],
];

describe('YAML means what it means to kubectl', () => {
  test.each(VALUES)('%j', async (yaml, json) => {
    expect(await valuesOf(widget(yaml))).toEqual([parseJson(json)]);
  });

  test('kubectl agrees, on the table and on generated scalars', async () => {
    const piece = fc.constantFrom(...'0 1 7 9 10 _ . e E + - x o b f X : y n'.split(' '));
    const samples = await fc.sample(fc.array(piece, { minLength: 1, maxLength: 6 }), { seed: 1, numRuns: 4000 });
    const generated = samples.map((pieces) => pieces.join('')).filter((text) => !/^[-:]$|:$/.test(text));
    const list = generated.map((text) => `\n  - ${text}`).join('');
    const input = [...VALUES.map(([yaml]) => yaml), list].map(widget).join('---\n');
    const args = ['annotate', '--local', '-f', '-', 'a=b', '-o', 'jsonpath={.spec}{"\\n"}'];
    const output = execFileSync(programPath('kubectl'), args, { input, encoding: 'utf8' });
    const expected = output.trimEnd().split('\n');
    const actual = (await readObjects(input)).map(({ spec }) => parseJson(JSON.stringify(spec)));
    // JSON has no negative zero.
    expect(actual).toEqual(expected.map((line) => parseJson(JSON.stringify(parseJson(line)))));
  });

  const more = process.env.SPOKESYNC_TEST_YAML_CASES;
  for (const line of more ? readFileSync(more, 'utf8').trim().split('\n') : []) {
    const { name, input, values, error } = JSON.parse(line);
    test(`SPOKESYNC_TEST_YAML_CASES: ${name}`, async () => {
      if (error) await expect(valuesOf(input)).rejects.toThrow(ReadError);
      else expect(await valuesOf(input)).toEqual(values.map(parseJson));
    });
  }
});

describe('streams', () => {
  const two = `${widget('é')}---\n${widget('|\n    a\n    b')}`;
  const objects = ['é', 'a\nb\n'].map((v) => ({
    apiVersion: 'example.com/v1',
    kind: 'Widget',
    metadata: { name: 'w' },
    spec: { v },
  }));
  const json = objects.map((object) => JSON.stringify(object, null, '\t'));
  const utf16 = (text: string) => Buffer.from(text, 'utf16le');

  test.each<[string, string | Uint8Array, string?]>([
    ['a byte order mark', `\uFEFF${two}`],
    ['joined files with byte order marks', `\uFEFF---\n${two.replace('---\n', '\uFEFF---\n\uFEFF')}`],
    ['CRLF', two.replaceAll('\n', '\r\n')],
    ['CR', two.replaceAll('\n', '\r')],
    ['no final line break', two.trimEnd()],
    ['UTF-16LE', utf16(`\uFEFF${two}`)],
    ['UTF-16BE', utf16(`\uFEFF${two}`).swap16()],
    ['UTF-16 without a mark', utf16(two)],
    [
      'a directive, comments and end marks',
      `%YAML 1.1\n--- # a\n${two.replace('---', '...\n---\n# Source: x\n---')}...\n`,
    ],
    ['JSON joined by ---', json.join('\n---\n')],
    ['JSON in a row', json.join('')],
    ['JSON after a comment', json.map((text) => `# a\n${text}`).join('\n---\n')],
    ['a List', dump({ apiVersion: 'v1', kind: 'List', items: objects })],
    [
      'nested Lists',
      dump({ apiVersion: 'v1', kind: 'List', items: [{ apiVersion: 'v1', kind: 'List', items: objects }] }),
    ],
    [
      'a typed list',
      dump({
        apiVersion: 'example.com/v1',
        kind: 'WidgetList',
        items: objects.map(({ metadata, spec }) => ({ metadata, spec })),
      }),
    ],
    ['gzip', gzipSync(two), 'a.yaml.gz'],
    ['Brotli', brotliCompressSync(two), 'a.yaml.br'],
  ])('%s', async (_, content, file) => {
    expect(await readObjects(content, file)).toEqual(objects);
  });

  test('a large integer survives JSON', async () => {
    const text = JSON.stringify(objects[0]).replace('"é"', '9007199254740993');
    expect(JSON.stringify(await valuesOf(text))).toBe('[9007199254740993]');
  });

  test.each<[string | Uint8Array, string, string?]>([
    [`# a\n---\n${widget('1')}---\n\n${widget('[a')}`, 'a.yaml, document 2, line 15: invalid YAML'],
    [`${widget('1')}---\n---\n# a\nkind: A\n`, 'a.yaml, document 3, line 9: apiVersion is missing'],
    [`${HEAD}spec:\n\tv: 1\n`, 'line 5: invalid YAML: tab characters'],
    [widget('-.inf'), '.inf and .nan have no JSON form'],
    [widget('{{ .Values.x }}'), 'line 5: a key is a list or a mapping; is this a template'],
    [widget('{[a]: b}'), 'a key is a list'],
    [widget('{~: b}'), 'a key is null'],
    [widget('{<<: a}'), '<< needs a mapping'],
    [widget('[echo, done:, now]'), 'disagree on a colon before a comma'],
    [widget('[a, ?b]'), 'disagree on a ? within brackets'],
    [widget('&pa$$word'), 'disagree on an anchor with punctuation'],
    [widget('!'), 'disagree on a lone !'],
    [`\`\`\`yaml\n${widget('1')}\`\`\`\n`, 'remove the Markdown fence'],
    [widget('1').replace(': ', ':\u00a0'), 'a no-break space'],
    [json[0]!.replace('\n', '\n// A comment.\n'), 'JSON has no comments'],
    [widget('!!int x'), 'does not fit its tag'],
    [widget('a\u2028b'), 'line 5: YAML parsers disagree'],
    [`${widget('1')}--- {a: b}\n`, 'line 6: only a comment may follow'],
    [`${widget('1')}...\n${widget('2')}`, 'a second document begins'],
    [`${json[0]}\n${json[1]?.slice(0, -1)}`, 'line 11: invalid JSON'],
    [json[0]!.replace('"é"', '1e999'), 'a number is out of range'],
    [`[${json[0]}]`, 'but found a list'],
    ['Release "web" installed', 'but found a scalar'],
    [Buffer.from(widget('é'), 'latin1'), 'line 5: the text is neither UTF-8 nor UTF-16'],
    [gzipSync(two), 'its name must end in .gz'],
    [gzipSync(two).subarray(0, -9), 'a.gz: not valid gzip', 'a.gz'],
    [two, 'a.br: not valid Brotli', 'a.br'],
    ['{apiVersion: v1, kind: A, metadata: {}}', 'metadata.name is missing'],
    ['{apiVersion: v1, kind: A, metadata: {name: 12}}', 'metadata.name must be a string'],
    ['{apiVersion: v1, kind: A, metadata: {name: ../a}}', 'metadata.name must have'],
    ['{apiVersion: v1/../x, kind: A, metadata: {name: a}}', 'apiVersion must be like'],
    ['{apiVersion: v1, kind: A, metadata: {name: a, namespace: A}}', 'metadata.namespace must have'],
    ['{apiVersion: v1, kind: A, metadata: {generateName: a-}}', 'generateName is not supported'],
    ['{apiVersion: v1, kind: A, metadata: {name: a, labels: {v: 1.0}}}', 'metadata.labels.v must be a string'],
    [`{apiVersion: v1, kind: List, items: [${json[0]}, {apiVersion: v1}]}`, 'item 2: kind is missing'],
  ])('refusal %#', async (content, message, file) => {
    await expect(readObjects(content, file)).rejects.toThrow(message);
  });

  test.each([
    '*hunter2',
    '!hunter2 a',
    '!hunter2!x',
    '!<hunter2',
    '!!hunter2 a',
    '"hunter2\\q"',
    'hunter2: a',
    '@hunter2',
  ])('an error does not quote the value %s', async (value) => {
    const error = await readObjects(widget(value)).catch((error) => error);
    expect(error).toBeInstanceOf(ReadError);
    expect(error.message).not.toContain('hunter2');
  });
});

describe('fuzzing', () => {
  test('any JSON value comes back, from JSON and from YAML', async () => {
    const roundTrips = fc.asyncProperty(fc.jsonValue({ maxDepth: 4 }), async (v) => {
      const text = JSON.stringify({ apiVersion: 'v1', kind: 'A', metadata: { name: 'a' }, spec: { v } });
      const expected = [(parseJson(text) as any).spec.v];
      expect(await valuesOf(text)).toEqual(expected);
      expect(await valuesOf(`# Flow style.\n${text}`)).toEqual(expected);
    });
    await fc.assert(roundTrips, { seed: 2, numRuns: 300 });
  });

  test('damaged input gives objects or an error with a place, and nothing else', async () => {
    const sample = VALUES.slice(-20).map(([yaml]) => widget(yaml));
    const junk = fc.constantFrom(
      ...'{}[]:,&*!|>"\'%@#?-\n\t\r\0 '.split(''),
      '\n---\n',
      '<<: ',
      '!!map ',
      '!!str ',
      '&b ',
      '*b ',
      '? ',
      '\n  ',
    );
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(3), junk), { minLength: 1, maxLength: 4 });
    const survives = fc.asyncProperty(
      fc.constantFrom(...sample, ...sample.map((text) => `{"a":1}${text}`)),
      edits,
      async (start, changes) => {
        let text = start;
        for (const [position, length, insert] of changes) {
          const at = text.length - (position % text.length);
          text = text.slice(0, at) + insert + text.slice(at + length);
        }
        const result = await readObjects(text).catch((error) => error);
        if (Array.isArray(result)) for (const object of result) expect(object.metadata.name).toBeTypeOf('string');
        else expect([result.constructor, result.message]).toEqual([ReadError, expect.stringMatching(/^a\.yaml[,:]/)]);
      },
    );
    await fc.assert(survives, { seed: 3, numRuns: 3000 });
  });
});
