import { expect, test } from 'vitest';
import { CelError } from '../../shared/cel/errors.ts';
import { celReferences, evaluateCel } from '../../shared/cel/evaluate.ts';
import { withTimeLimit } from '../../shared/cel/time-limit.ts';
import { parseJson } from '../../shared/json.ts';

const object = parseJson('{"n":3,"f":0.5,"big":9007199254740993,"list":[1,2],"s":"a-b","constructor":"c","none":null}');
const failure = (expression: string, variables = {}): CelError => {
  try {
    return expect.fail(`gave ${JSON.stringify(evaluateCel(expression, variables))}`);
  } catch (error) {
    if (error instanceof CelError) return error;
    throw error;
  }
};

test.each([
  ['object.n * 2 + 1', '7'],
  ['object.f * 2.5', '1.25'],
  ['object.big + 2', '9007199254740995'],
  ['object.list.map(x, x + 1)', '[2,3]'],
  ['object.list.exists(x, x == 2) && !has(object.other)', 'true'],
  ['{"a": object.none, 1: 2u}', '{"1":2,"a":null}'],
  ['object.s.replace("-", "+").upperAscii().split("+").join("/")', '"A/B"'],
  ['"%s=%d".format([object.constructor, object.n])', '"c=3"'],
  ['object.s.matches("^a-")', 'true'],
  ['bytes("hi")', '"aGk="'],
  ['string(duration("1m"))', '"60s"'],
])('%s', (expression, json) => {
  expect(JSON.stringify(evaluateCel(expression, { object }))).toBe(json);
});

const doubled = (start: string, step: string) => `[${start}]${`.map(x, ${step})`.repeat(40)}`;

test.each([
  ['object.', 'not valid CEL'],
  ['object.other', 'field not found: other'],
  ['toString', 'the expression failed'],
  ['1.0 / 0.0', 'not a finite number'],
  ['duration("1m")', 'no JSON form'],
  ['1'.padEnd(4097), 'longer than 4096'],
  [`${'('.repeat(2000)}1`, 'the expression'],
  [doubled('"ab"', 'x + x'), 'larger than 1 MiB'],
  [doubled('b"ab"', 'x + x'), 'larger than 1 MiB'],
  [doubled('[1]', 'x + x'), 'larger than 1 MiB'],
  [doubled('"aaaa"', 'x.replace("a", x)'), 'larger than 1 MiB'],
  [doubled(`"${'a'.repeat(1000)}"`, '[x, x]'), 'larger than 1 MiB'],
])('refusal %#', (expression, message) => {
  expect(failure(expression, { object }).message).toContain(message);
});

test('the summary of an error quotes no value', () => {
  const error = failure('int(object)', { object: 'hunter2' });
  expect(error.message).toContain('hunter2');
  expect(error.summary).toBe('the expression failed');
});

test('an expression that ran away is not run again on such input, but still serves a small one', () => {
  const expression = 'l.all(a, l.all(b, l.all(c, l.all(d, true))))';
  const large = Array.from({ length: 1000 }, (_, at) => at);
  expect(failure(expression, { l: large }).message).toBe('the expression takes too long');
  // Run, this would fail in another way: a string cannot be iterated.
  expect(failure(expression, { l: JSON.stringify(large) }).message).toBe('the expression takes too long');
  expect(evaluateCel(expression, { l: [1, 2] })).toBe(true);
});

test('time spent waiting for the processor does not count', () => {
  const waitWithoutWorking = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
  expect(withTimeLimit(waitWithoutWorking)).toBe('timed-out');
});

test('references name what an expression can read', () => {
  expect(celReferences('has(a.b.c) ? a["d-e"].f.size() : a.g[a.h]')).toEqual([
    ['a', 'b', 'c'],
    ['a', 'd-e', 'f'],
    ['a', 'g'],
    ['a', 'h'],
  ]);
});
