import { expect, test } from 'vitest';
import { checkDialFlags } from '../../agent/transport/dial.ts';
import { DEFAULT_LIMITS } from '../../hub/gateway/limits.ts';
import { gatewaySettings } from '../../hub/gateway/settings.ts';
import { MIB } from '../../shared/bytes.ts';

const hub: any = {
  gatewayUrl: 'https://fleet.example.com',
  gatewayRate: DEFAULT_LIMITS.rate,
  gatewayMaxStoredMib: DEFAULT_LIMITS.storedBytes / MIB,
};

test.for([{ gatewayRate: 99 }, { gatewayMaxStoredMib: 1 }])('only a process that serves agents takes %j', (limit) => {
  expect(gatewaySettings(hub).serving).toBeUndefined();
  expect(() => gatewaySettings({ ...hub, ...limit })).toThrow('need --gateway-listen');
  const { serving } = gatewaySettings({ ...hub, ...limit, gatewayListen: { host: '127.0.0.1', port: 0 } });
  expect(serving?.limits).not.toEqual(DEFAULT_LIMITS);
});

test("a proxy's password that cannot be decoded is named, and not shown", () => {
  expect(() => checkDialFlags({ proxyUrl: 'http://me:100%25sure@127.0.0.1:3128' })).not.toThrow();
  expect(() => checkDialFlags({ proxyUrl: 'http://me:100%sure@127.0.0.1:3128' })).toThrow(
    /^invalid value for --proxy-url: write each % in its user and password as %25$/,
  );
});
