import { type CelInput, type CelResult, isCelError, parse, plan } from '@bufbuild/cel';
import { LRUCache } from 'lru-cache';
import { environment } from './environment.ts';
import { CelError, RunawayError } from './errors.ts';
import { boundAdditions, isCheap, referencesOf } from './syntax.ts';
import { withTimeLimit } from './time-limit.ts';
import { fromCel, MAX_VALUE_SIZE, sizeOf, TOO_LARGE, toCel } from './values.ts';

const MAX_EXPRESSION_LENGTH = 4096;

interface Program {
  run(bindings: Record<string, CelInput>): CelResult;
  references: string[][];
  cheap: boolean;
  /** The size of the smallest input on which it ran away. */
  ranAwayAt?: number;
}

const programs = new LRUCache<string, Program | CelError>({
  maxSize: 1024 * 1024,
  sizeCalculation: (_, expression) => expression.length + 64,
});

function asCelError(summary: string, error: unknown): CelError {
  if (error instanceof CelError) return error;
  const { message } = error as Error;
  return message === TOO_LARGE ? new CelError(TOO_LARGE) : new CelError(summary, message.replace(/\s+/g, ' '));
}

function build(expression: string): Program {
  const { expr } = parse(expression);
  if (!expr) throw new CelError('the expression is empty');
  const facts = { references: referencesOf(expr), cheap: isCheap(expr) };
  boundAdditions(expr);
  return { ...facts, run: plan(environment, expr) };
}

function compile(expression: string): Program {
  if (expression.length > MAX_EXPRESSION_LENGTH) {
    throw new CelError(`the expression is longer than ${MAX_EXPRESSION_LENGTH} characters`);
  }
  let program = programs.get(expression);
  if (!program) {
    try {
      program = withTimeLimit(() => build(expression));
    } catch (error) {
      program = asCelError('the expression is not valid CEL', error);
    }
    programs.set(expression, program);
  }
  if (program instanceof CelError) throw program;
  return program;
}

/** The variables that an expression may read, each with the fields that it names: `a.b[c]` gives [a, b] and [c]. */
export function celReferences(expression: string): readonly (readonly string[])[] {
  return compile(expression).references;
}

/** Evaluates CEL with its string extensions over JSON values, and returns a JSON value. Throws only `CelError`. */
export function evaluateCel(expression: string, variables: Record<string, unknown>): unknown {
  const program = compile(expression);
  const inputSize = () => JSON.stringify(variables).length;
  // Tenants share expressions, so one tenant's enormous input must not condemn an expression for everyone.
  if (program.ranAwayAt !== undefined && inputSize() * 2 >= program.ranAwayAt) throw new RunawayError();
  try {
    const bindings: Record<string, CelInput> = Object.create(null);
    for (const [name, value] of Object.entries(variables)) bindings[name] = toCel(value);
    const run = () => {
      const result = program.run(bindings);
      if (isCelError(result)) throw result;
      if (sizeOf(result) > MAX_VALUE_SIZE) throw new CelError(TOO_LARGE);
      return fromCel(result);
    };
    return program.cheap ? run() : withTimeLimit(run);
  } catch (error) {
    if (error instanceof RunawayError) program.ranAwayAt = inputSize();
    throw asCelError('the expression failed', error);
  }
}
