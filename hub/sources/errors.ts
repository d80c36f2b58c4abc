import { UserError } from '../../shared/errors.ts';

/** A bundle's sources cannot be read whole. */
export class SourceError extends UserError {
  override name = 'SourceError';
  /** Nobody made a mistake: a cache is still cold, or the API server did not answer. Reading again may succeed. */
  readonly transient: boolean;

  constructor(message: string, { transient = false } = {}) {
    super(message);
    this.transient = transient;
  }
}
