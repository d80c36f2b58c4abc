import { createSecretKey } from 'node:crypto';
import type * as z from 'zod';
import { parseVersioned } from '../formats.ts';
import { open, type SealingKey, seal } from './envelope.ts';
import { MESSAGE_FORMAT, MESSAGES, type Message, type MessageKind } from './messages.ts';

interface ChannelParties {
  hubId: string;
  cluster: string;
  identity: string;
  keyId: string;
  /** Base64. */
  key: string;
}

/** Throws Unreadable or NewerFormat. */
export function parseMessage<Kind extends MessageKind>(kind: Kind, text: string): Message<Kind> {
  return parseVersioned(`the ${kind}`, text, MESSAGES[kind].schema as z.ZodType, MESSAGE_FORMAT) as Message<Kind>;
}

/**
 * Seals the messages between a hub and one cluster. Each is bound to the hub, the cluster, its identity, its kind
 * (and so its direction) and its subject, such as the bundle, so that none can stand in for another.
 */
export class Channel {
  readonly keyId: string;
  readonly #key: SealingKey;
  readonly #parties: string;
  readonly #identity: string;

  constructor({ hubId, cluster, identity, keyId, key }: ChannelParties) {
    this.keyId = keyId;
    this.#key = { id: keyId, secret: createSecretKey(Buffer.from(key, 'base64')) };
    this.#parties = JSON.stringify([hubId, cluster]);
    this.#identity = JSON.stringify(identity);
  }

  seal<Kind extends MessageKind>(kind: Kind, subject: string, message: Message<Kind>): Buffer {
    return seal(this.#key, this.#context(kind, subject), JSON.stringify({ format: MESSAGE_FORMAT, ...message }));
  }

  /** Throws Unreadable or NewerFormat. */
  open<Kind extends MessageKind>(
    kind: Kind,
    subject: string,
    envelope: Buffer,
    onUnpacked?: (bytes: number) => void,
  ): Message<Kind> {
    return parseMessage(kind, this.openText(kind, subject, envelope, onUnpacked));
  }

  /** Genuine, but not parsed yet. Throws Unreadable. */
  openText(kind: MessageKind, subject: string, envelope: Buffer, onUnpacked?: (bytes: number) => void): string {
    return open(`the ${kind}`, this.#key, this.#context(kind, subject), envelope, MESSAGES[kind].maxBytes, onUnpacked);
  }

  #context(kind: MessageKind, subject: string): string {
    // Contact is where identities are compared, so it has to open whatever they are.
    const identity = kind === 'hello' || kind === 'accept' ? '' : this.#identity;
    return `${this.#parties}${identity}${kind}:${subject}`;
  }
}
