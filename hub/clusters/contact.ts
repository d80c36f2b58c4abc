import { messageOf } from '../../shared/errors.ts';
import { NewerFormat } from '../../shared/formats.ts';
import { Channel } from '../../shared/wire/channel.ts';
import { keyIdOf } from '../../shared/wire/envelope.ts';
import { HEARTBEAT_FIELD } from '../../shared/wire/keys.ts';
import type { Message } from '../../shared/wire/messages.ts';
import type { HubContext } from '../context.ts';
import type { Beacon } from '../reports/beacon.ts';
import { type Access, loginsOf } from './access.ts';
import type { ClusterLink } from './link.ts';

export interface Hello extends Message<'hello'> {
  channel: Channel;
}

/** Undefined for a hello that is not genuine, or is too old to be anything but a replay. */
export function openHello(hub: HubContext, beacon: Beacon, link: ClusterLink, envelope: Buffer): Hello | undefined {
  const login = link.access && loginsOf(link.access).find(({ keyId }) => keyId === keyIdOf(envelope));
  if (!login) return undefined;
  const channel = new Channel({ ...login, hubId: hub.id, cluster: link.name, identity: '' });
  try {
    const hello = channel.open('hello', '', envelope);
    const age = Date.now() - (beacon.timeOf(hello.nonce) ?? 0);
    return age < hub.options.agentTimeout ? { ...hello, channel } : undefined;
  } catch (error) {
    hub.transport.refused(error as Error);
    hub.log.warn({ cluster: link.name }, messageOf(error));
    return undefined;
  }
}

/**
 * Ends a session that this hub cannot follow, as after a restore or a change of spec.identity. An agent that finds its
 * heartbeat gone makes contact again, and is then accepted or told why not.
 */
export async function endForeignSession({ redis, role }: HubContext, link: ClusterLink): Promise<void> {
  const heartbeat = await redis.hgetBuffer(link.keys.reports, HEARTBEAT_FIELD);
  if (!heartbeat) return;
  try {
    if (link.channel?.open('heartbeat', '', heartbeat)) return;
  } catch (error) {
    if (error instanceof NewerFormat) return;
  }
  role.assertLeading();
  await redis.hdel(link.keys.reports, HEARTBEAT_FIELD);
}

/** Either why contact is refused, or the cluster's access once it is accepted. */
export function judgeHello(
  { name, identity: expected }: Pick<ClusterLink, 'name' | 'identity'>,
  access: Access,
  { identity, channel: { keyId } }: Pick<Hello, 'identity'> & { channel: Pick<Channel, 'keyId'> },
): { refusal: string } | { access: Access } {
  if (!loginsOf(access).some((login) => login.keyId === keyId))
    return { refusal: 'these credentials have been replaced' };
  if (expected !== undefined && identity !== expected) {
    return {
      refusal: `the credentials of ${name} belong to the cluster with identity ${JSON.stringify(expected)}, but were used in ${JSON.stringify(identity)}; if ${name} was rebuilt, run: spokesync join ${name} --rebind`,
    };
  }
  const previous = keyId === access.current.keyId ? undefined : access.previous;
  return {
    access: identity === access.identity && previous === access.previous ? access : { ...access, identity, previous },
  };
}
