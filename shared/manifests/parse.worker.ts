import { parentPort } from 'node:worker_threads';
import { type ParsedDocument, parseDocument } from './document.ts';
import { BUNDLE_TOO_LARGE, MAX_BUNDLE_BYTES } from './limits.ts';

function parseBatch(documents: Uint8Array[]): ParsedDocument[] {
  // Aliases can make a small batch enormous.
  let bytes = 0;
  return documents.map((document) => {
    if (bytes > MAX_BUNDLE_BYTES) return { problem: BUNDLE_TOO_LARGE, line: 0 };
    const parsed = parseDocument(document);
    if ('objects' in parsed) for (const { manifest } of parsed.objects) bytes += manifest.json.length;
    return parsed;
  });
}

parentPort?.on('message', (documents: Uint8Array[]) => parentPort?.postMessage(parseBatch(documents)));
