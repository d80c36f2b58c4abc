import { type Browser, type BrowserContextOptions, chromium } from 'playwright-core';
import { findChromium } from '../../scripts/chromium.ts';

function chromiumPath(): string {
  const path = findChromium();
  if (!path) throw new Error('The dashboard tests need Chromium: put it on the PATH, or name it in CHROMIUM.');
  return path;
}

export function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: chromiumPath(),
    args: ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'],
  });
}

/** A tab of its own. `faults` collects script errors, policy violations, dialogs and requests to other origins. */
export async function openPage(browser: Browser, url: string, options: BrowserContextOptions = {}) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 }, ...options });
  page.setDefaultTimeout(60_000);
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('dialog', (dialog) => faults.push(`dialog: ${dialog.message()}`));
  page.on('console', (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(request.url()));
  await page.goto(url);
  return { page, faults };
}
