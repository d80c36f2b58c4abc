import {
  type CelFunc,
  CelScalar,
  type CelValue,
  celEnv,
  celFunc,
  celMethod,
  isCelError,
  isCelList,
} from '@bufbuild/cel';
import { strings } from '@bufbuild/cel/ext';
import { MAX_VALUE_SIZE, sizeOf, TOO_LARGE } from './values.ts';

/** Wrapped around every `+`. No expression can spell this name. */
export const BOUNDED = '@bounded';

// A timeout cannot interrupt one huge allocation, so whatever multiplies a value's size is checked on its own.
const bounded = celFunc(BOUNDED, [CelScalar.DYN], CelScalar.DYN, (value) => {
  const hasLength = typeof value === 'string' || value instanceof Uint8Array;
  if ((hasLength ? value.length : isCelList(value) ? value.size : 0) > MAX_VALUE_SIZE) throw new Error(TOO_LARGE);
  return value;
});

const RESULT_SIZES: Record<string, (target: CelValue, args: CelValue[]) => number> = {
  replace: (target, [from, to]) => {
    const text = target as string;
    return text.length + text.split(from as string).length * (to as string).length;
  },
  join: (list, [separator = '']) => sizeOf(list) + (isCelList(list) ? list.size : 0) * (separator as string).length,
  format: (text, [values = null]) => sizeOf(text) + sizeOf(values),
};

function withSizeCheck(method: CelFunc): CelFunc {
  const resultSize = RESULT_SIZES[method.name];
  if (!resultSize || !method.target) return method;
  return celMethod(method.name, method.target, method.arguments, method.result, function (...args) {
    if (resultSize(this, [...args]) > MAX_VALUE_SIZE) throw new Error(TOO_LARGE);
    const result = method.call(0, this, [...args]);
    if (isCelError(result)) throw result;
    return result ?? null;
  });
}

export const environment = celEnv({ funcs: [bounded, ...strings.map(withSizeCheck)] });
