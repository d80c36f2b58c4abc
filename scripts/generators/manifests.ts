// Plain manifests from the charts. The Namespaces stay out of the kustomizations, so that deleting one loses no state.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { dump, loadAll } from 'js-yaml';
import { programPath } from '../../cli/local/programs.js';

function yamlFile(objects: unknown[]): string {
  const documents = objects.map((object) => dump(object, { lineWidth: 120 }));
  return `# Generated from deploy/charts by \`npm run generate\`.\n${documents.join('---\n')}`;
}

function filesOf(component: string, namespace: string, settings: string[]): Record<string, string> {
  const chart = join(import.meta.dirname, `../../deploy/charts/spokesync-${component}`);
  const args = ['template', namespace, chart, `--namespace=${namespace}`, '--kube-version=1.34.0', ...settings];
  const objects = loadAll(execFileSync(programPath('helm'), args, { encoding: 'utf8' })).filter(Boolean);
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  return {
    [`deploy/manifests/${component}-namespace.yaml`]: yamlFile([
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels } },
    ]),
    [`deploy/manifests/${component}/${component}.yaml`]: yamlFile(objects),
    [`deploy/manifests/${component}/kustomization.yaml`]: yamlFile([
      { apiVersion: 'kustomize.config.k8s.io/v1beta1', kind: 'Kustomization', resources: [`${component}.yaml`] },
    ]),
  };
}

export function generate(): Record<string, string> {
  return {
    // A published file cannot hold a password, so whoever installs it makes that Secret.
    ...filesOf('hub', 'spokesync', ['--set=redis.passwordSecret.name=spokesync-redis']),
    ...filesOf('agent', 'spokesync-agent', []),
  };
}
