const MAX_LINES = 5000;
const MARKS: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'place' };

/** Each line starts with `+`, `-`, `@` or a space. */
export function DiffLines({ lines }: { lines: string[] }) {
  return (
    <pre class="lines">
      {lines.slice(0, MAX_LINES).map((line, index) => (
        <span key={index} class={MARKS[line.slice(0, 1)]}>
          {line}
          {'\n'}
        </span>
      ))}
      {lines.length > MAX_LINES && (
        <span class="place">and {lines.length - MAX_LINES} more lines; spokesync diff prints all</span>
      )}
    </pre>
  );
}

export function Notes({ notes }: { notes: string[] }) {
  return (
    <>
      {notes.map((note) => (
        <p key={note} class="message">
          Note: {note}.
        </p>
      ))}
    </>
  );
}
