import { UserError } from '../errors.ts';

/** A mistake in one document. The message never quotes a value, since any document may hold a secret. */
export class ManifestError extends UserError {
  /** Lines before the mistake, counted from the start of the document. */
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}
