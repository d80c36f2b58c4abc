import { render } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { useRenderOn } from './hooks.ts';
import { hub } from './hub.ts';
import { BundleList, BundlePage } from './pages/bundles.tsx';
import { ClusterList, ClusterPage } from './pages/clusters.tsx';
import { GridPage } from './pages/grid.tsx';
import { Overview } from './pages/overview.tsx';
import { PlacementPage } from './pages/placement.tsx';
import { SignIn } from './pages/sign-in.tsx';
import { Empty, Notice, Spinner } from './parts/layout.tsx';
import { TopBar } from './parts/top-bar.tsx';
import { currentRoute, link } from './route.ts';
import './styles/base.css';
import './styles/parts.css';
import './styles/grid.css';

function Page({ path }: { path: string[] }) {
  const [page, first, name, , cluster] = path;
  if (!page) return <Overview />;
  if (page === 'grid') return <GridPage />;
  if (page === 'clusters') return first ? <ClusterPage name={first} /> : <ClusterList />;
  if (page === 'bundles' && !first) return <BundleList />;
  if (page === 'bundles' && first && name) {
    const named = { namespace: first, name };
    return cluster ? <PlacementPage named={named} cluster={cluster} /> : <BundlePage named={named} />;
  }
  return (
    <Empty title="There is no such page">
      <a href={link([])}>Go to the overview</a>
    </Empty>
  );
}

function LinkNotice() {
  if (hub.link !== 'disconnected' && hub.link !== 'starting') return null;
  const starting = hub.link === 'starting';
  return (
    <Notice
      state={starting ? 'Progressing' : 'Failed'}
      title={starting ? 'Waiting for the hub.' : 'Disconnected from the hub.'}
    >
      Anything shown below may be out of date. This page keeps trying. {hub.detail && <p>{hub.detail}</p>}
    </Notice>
  );
}

function App() {
  useRenderOn(window, 'hashchange');
  useRenderOn(hub, 'link');
  const { path } = currentRoute();
  const address = link(path);
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    // As after a page load: keyboards and screen readers go on from the new content.
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [address]);
  return (
    <>
      <TopBar page={path[0]} />
      <main ref={main} tabIndex={-1} data-link={hub.link} data-page={path[0] ?? 'overview'}>
        <LinkNotice />
        {hub.link === 'signed-out' ? (
          <SignIn />
        ) : hub.link === 'connecting' ? (
          <Spinner />
        ) : (
          <Page key={address} path={path} />
        )}
      </main>
    </>
  );
}

addEventListener('keydown', (event) => {
  const search = document.querySelector<HTMLInputElement>('input[type=search]');
  if (event.key !== '/' || !search || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  search.focus();
});
document.addEventListener('visibilitychange', () => hub.follow());

render(<App />, document.getElementById('app') as HTMLElement);
hub.follow();
