import { commonFlags } from '../shared/runtime/common-flags.ts';
import { flag } from '../shared/runtime/flags.ts';
import type { OptionsOf } from '../shared/runtime/options.ts';

export const agentFlags = {
  ...commonFlags,
  credentials: flag.string('The file that `spokesync join` made. It is read again when it changes.', {
    required: true,
  }),
  alwaysUpdate: flag.boolean('Apply every object in each --sync-period, changed or not.'),
  pruneDelay: flag.duration('Time for another bundle to claim a dropped object before it is pruned.', {
    default: '5s',
  }),
  redisCertFile: flag.string("The agent's client certificate for Redis."),
  redisKeyFile: flag.string('The key of that certificate.'),
};

export type AgentOptions = OptionsOf<typeof agentFlags>;
