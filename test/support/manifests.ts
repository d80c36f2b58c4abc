import { unique } from './unique.ts';

export function configMap(name: string, data: Record<string, string> = {}, metadata: object = {}) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, ...metadata }, data };
}

/** On `planes.one` it gets ready, unless the image's name has `broken` or `slow` in it. */
export function deployment(name: string, { image = 'example.test/web:1', replicas = 1 } = {}, metadata: object = {}) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', image }] } };
  const spec = { replicas, selector: { matchLabels: labels }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name, ...metadata }, spec };
}

/** Puts `spokesync.dev/` annotations on a manifest. */
export function annotated(manifest: any, annotations: Record<string, string>) {
  const prefixed = Object.entries(annotations).map(([key, value]) => [`spokesync.dev/${key}`, value]);
  const metadata = {
    ...manifest.metadata,
    annotations: { ...manifest.metadata.annotations, ...Object.fromEntries(prefixed) },
  };
  return { ...manifest, metadata };
}

export function object(apiVersion: string, kind: string, name: string, rest: any = {}) {
  return { apiVersion, kind, ...rest, metadata: { name, ...rest.metadata } };
}

export function job(name: string, image = 'example.test/task:1', spec: object = {}) {
  const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } };
  return object('batch/v1', 'Job', name, { spec: { backoffLimit: 0, template, ...spec } });
}

export function claim(name: string, spec: object = {}) {
  const size = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  return object('v1', 'PersistentVolumeClaim', name, { spec: { ...size, ...spec } });
}

/** A CRD for kind Widget in a group of its own, and a maker of its resources. */
export function widgets() {
  const group = `${unique('widgets')}.example.test`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  /** The last of `served` is stored. */
  const crd = (served = ['v1'], unserved: string[] = [], spec: object = {}) =>
    object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `widgets.${group}`, {
      spec: {
        group,
        scope: 'Namespaced',
        names: { kind: 'Widget', plural: 'widgets' },
        versions: [...served, ...unserved].map((name) => ({
          name,
          served: served.includes(name),
          storage: name === served.at(-1),
          schema,
        })),
        ...spec,
      },
    });
  const widget = (name: string, version = 'v1', rest: object = {}) =>
    object(`${group}/${version}`, 'Widget', name, rest);
  return { group, crd, widget };
}

/** A namespaced kind `Gadget` in that group, whose spec may hold anything. */
export function gadgetDefinition(group: string) {
  const openAPIV3Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `gadgets.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Gadget', plural: 'gadgets' },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  };
}
