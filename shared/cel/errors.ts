import { UserError } from '../errors.ts';

/** `message` may quote the expression or the values that it read; `summary` never does, so it is safe for Secrets. */
export class CelError extends UserError {
  readonly summary: string;

  constructor(summary: string, detail?: string) {
    super(detail ? `${summary}: ${detail.slice(0, 300)}` : summary);
    this.summary = summary;
  }
}

/** The expression used up its time. */
export class RunawayError extends CelError {
  constructor() {
    super('the expression takes too long');
  }
}
