import { isDeepStrictEqual } from 'node:util';
import { MIB } from '../../shared/bytes.ts';
import { UserError } from '../../shared/errors.ts';
import { parseGatewayUrl, readGatewayCa } from '../../shared/gateway/address.ts';
import { flag, type ListenAddress } from '../../shared/runtime/flags.ts';
import type { OptionsOf } from '../../shared/runtime/options.ts';
import type { GatewayAddress } from '../../shared/wire/credentials.ts';
import { TlsFiles } from '../common/tls.ts';
import { DEFAULT_LIMITS, type Limits } from './limits.ts';

/** The same on `hub` and `gateway`. */
export const servingFlags = {
  gatewayListen: flag.address('Address that serves agents.'),
  gatewayUrl: flag.string(
    'The gateway as agents reach it: `https://HOST/PATH`, or `http://` on loopback. The hub hands it to agents, and joins new clusters through it.',
  ),
  gatewayCertFile: flag.string(
    'Certificate for --gateway-listen, reloaded when it changes. Without it: plain HTTP, for an Ingress that ends TLS.',
  ),
  gatewayKeyFile: flag.string('The key of that certificate.'),
  gatewayCaFile: flag.string('The CA of the certificate at --gateway-url. The hub hands it to agents.'),
  gatewayRate: flag.integer('Requests a second that a replica serves for one cluster; large ones count as several.', {
    default: DEFAULT_LIMITS.rate,
    min: 50,
  }),
  gatewayMaxStoredMib: flag.integer("MiB that one cluster's reports may take in Redis.", {
    default: DEFAULT_LIMITS.storedBytes / MIB,
    min: 1,
  }),
};

export interface Serving {
  listen: ListenAddress;
  url: string | undefined;
  tls: TlsFiles | undefined;
  limits: Limits;
}

export interface GatewaySettings {
  /** Set when this process serves agents. */
  serving?: Serving;
  /** Set when a gateway exists, here or elsewhere. */
  forAgents?: GatewayAddress;
}

export function gatewaySettings(options: OptionsOf<typeof servingFlags>): GatewaySettings {
  const { gatewayListen: listen, gatewayUrl: url, gatewayCertFile, gatewayKeyFile, gatewayCaFile } = options;
  const isSecure = url !== undefined && parseGatewayUrl('--gateway-url', url).protocol === 'https:';
  if (gatewayCaFile && !isSecure) throw new UserError('--gateway-ca-file needs an https:// address in --gateway-url');
  if (!gatewayCertFile !== !gatewayKeyFile)
    throw new UserError('--gateway-cert-file and --gateway-key-file go together');
  if (gatewayCertFile && !listen) throw new UserError('--gateway-cert-file needs --gateway-listen');
  const tls = gatewayCertFile ? new TlsFiles(gatewayCertFile, gatewayKeyFile, 'gateway') : undefined;
  const limits = { ...DEFAULT_LIMITS, rate: options.gatewayRate, storedBytes: options.gatewayMaxStoredMib * MIB };
  if (!listen && !isDeepStrictEqual(limits, DEFAULT_LIMITS)) {
    throw new UserError(
      '--gateway-rate and --gateway-max-stored-mib need --gateway-listen; give them to the process that serves agents',
    );
  }
  return {
    serving: listen && { listen, url, tls, limits },
    forAgents: url === undefined ? undefined : { url, ca: gatewayCaFile && readGatewayCa(gatewayCaFile) },
  };
}
