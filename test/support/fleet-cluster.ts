import { join } from 'node:path';
import type { Audit, AuditFilter } from './audit.ts';
import type { Account, Plane } from './plane.ts';
import { type Service, type ServiceOptions, startService } from './program.ts';
import { sandbox } from './sandbox.ts';

/** A joined target cluster: an API server, and the namespace and account of its agents. */
export class FleetCluster {
  readonly name: string;
  readonly plane: Plane;
  readonly account: Account;
  /** The agent's own namespace. */
  readonly namespace: string;
  readonly credentialsFile: string;
  /** The agent that was started last. */
  agent!: Service;
  readonly agents: Service[] = [];
  readonly #agentArgs: string[];

  constructor(name: string, plane: Plane, account: Account, agentArgs: string[]) {
    this.name = name;
    this.plane = plane;
    this.account = account;
    this.namespace = account.namespace;
    this.credentialsFile = join(sandbox().makeFolder(name), 'credentials.json');
    this.#agentArgs = agentArgs;
  }

  get client() {
    return this.plane.client;
  }

  async startAgent(options: ServiceOptions = {}): Promise<Service> {
    const flags = {
      kubeconfig: this.account.kubeconfig,
      namespace: this.namespace,
      credentials: this.credentialsFile,
      'prune-delay': '300ms',
    };
    const args = [...this.#agentArgs, ...(options.args ?? [])];
    this.agent = await startService('agent', `agent-${this.name}`, flags, { ...options, args });
    this.agents.push(this.agent);
    return this.agent;
  }

  /** What this cluster's agents ask of its API server from now on. */
  audit(scope?: AuditFilter): Audit {
    return this.plane.audit({ user: this.account.user, ...scope });
  }
}
