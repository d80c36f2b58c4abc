import type { BundleItem } from '../../../../shared/api/answers.ts';
import { approveCommand } from '../../../../shared/api/wording.ts';
import type { State } from '../../../../shared/resources/names.ts';
import type { HistoryEntry, RolloutProgress } from '../../../../shared/resources/sync-bundle.ts';
import { Card, Command, Notice, Revision, Time } from './layout.tsx';
import { Badge, Bar } from './state.tsx';
import { Table } from './table.tsx';

type Word = RolloutProgress['stages'][number]['state'] | RolloutProgress['phase'] | HistoryEntry['outcome'];

const LOOKS: Record<Word, State> = {
  Waiting: 'Pending',
  AwaitingApproval: 'AwaitingApproval',
  Updating: 'Progressing',
  Soaking: 'Progressing',
  Blocked: 'Unknown',
  Failed: 'Failed',
  Done: 'Ready',
  Running: 'Progressing',
  Complete: 'Ready',
  Halted: 'Failed',
  RolledBack: 'Failed',
  InProgress: 'Progressing',
  Superseded: 'Suspended',
};

const WordBadge = ({ word }: { word: Word }) => <Badge state={LOOKS[word]} label={word} />;

export function Stages({ rollout }: { rollout: RolloutProgress }) {
  return (
    <ol class="stages">
      {rollout.stages.map(({ name, state, clusters, updated, ready }) => (
        <li key={name} aria-current={name === rollout.stage ? 'step' : undefined}>
          <div>
            <strong>{name}</strong>
            <WordBadge word={state} />
          </div>
          <Bar
            counts={{
              Ready: ready,
              [state === 'Failed' ? 'Failed' : 'Progressing']: Math.max(0, updated - ready),
              Pending: clusters - updated,
            }}
          />
          <span class="muted">
            {updated} of {clusters} updated, {ready} ready
          </span>
        </li>
      ))}
    </ol>
  );
}

export function Rollout({ rollout }: { rollout: RolloutProgress }) {
  return (
    <Card title="Rollout" aside={<WordBadge word={rollout.phase} />}>
      <div class="body">
        {rollout.message && <p class="message">{rollout.message}</p>}
        <Stages rollout={rollout} />
      </div>
    </Card>
  );
}

export function Approval({ bundle }: { bundle: BundleItem }) {
  const pending = bundle.pendingApproval;
  if (!pending) return null;
  return (
    <Notice state="AwaitingApproval" title="Awaiting approval:">
      {pending.summary}
      <p>Anyone who may update this bundle can allow it:</p>
      <Command text={approveCommand(bundle, pending.id)} />
    </Notice>
  );
}

export function History({ history, inForce }: { history: HistoryEntry[]; inForce: string }) {
  const current = history.find(({ revision }) => revision === inForce);
  return (
    <Card title="History">
      <Table
        rows={history}
        keyOf={({ revision, time }) => `${revision} ${time}`}
        columns={{
          Revision: (entry) => (
            <>
              <Revision revision={entry.revision} /> {entry === current && <span class="label">in force</span>}
            </>
          ),
          Outcome: (entry) => <WordBadge word={entry.outcome} />,
          Since: (entry) => <Time time={entry.time} />,
        }}
      />
    </Card>
  );
}
