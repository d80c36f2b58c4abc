/** A run of repairs of one object, each undone soon after. */
export interface Fight {
  repairs: number;
  lastRepairAt: number;
  /** When the next repair may happen. Set once the object has drifted again. */
  nextRepairAt?: number;
  /** The last field manager that was seen to write the object. */
  opponent?: string;
}

/** A person who tries a few times is not a controller. */
const FREE_REPAIRS = 10;
/** An object that stays in sync for this long ends the fight. */
const PEACE_MS = 15_000;
const FIRST_DELAY_MS = 1000;
const MAX_DELAY_MS = 300_000;

export function afterDrift(fight: Fight | undefined, writer: string | undefined, now: number): Fight {
  if (fight?.nextRepairAt !== undefined) return fight;
  if (!fight || now - fight.lastRepairAt > PEACE_MS)
    return { repairs: 0, lastRepairAt: now, nextRepairAt: now, opponent: writer };
  const delay = fight.repairs < FREE_REPAIRS ? 0 : FIRST_DELAY_MS * 2 ** (fight.repairs - FREE_REPAIRS);
  return { ...fight, nextRepairAt: now + Math.min(delay, MAX_DELAY_MS), opponent: writer ?? fight.opponent };
}

export function afterRepair({ repairs, opponent }: Fight, now: number): Fight {
  return { repairs: repairs + 1, lastRepairAt: now, opponent };
}

export function describeFight({ repairs, opponent }: Fight): string {
  const who = opponent ? `${opponent} keeps changing it` : 'someone keeps deleting it or its fields';
  return `${who}; after ${repairs} repairs in a row they are backing off. Stop that writer, or list its fields in ignoreFields`;
}
