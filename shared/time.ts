/** RFC 3339 in UTC, to the second, as Kubernetes writes times. */
export function formatTime(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/\.\d+/, '');
}
