import { useState } from 'preact/hooks';
import { hub } from '../hub.ts';
import { Command, Heading, Notice } from '../parts/layout.tsx';

export function SignIn() {
  const [token, setToken] = useState('');
  function submit(event: Event) {
    event.preventDefault();
    hub.useToken(token.trim());
  }
  return (
    <form class="card sign-in" onSubmit={submit}>
      <Heading title="Sign in">
        Paste a token of the management cluster. You will see the namespaces whose bundles it may read.
      </Heading>
      {hub.detail && (
        <Notice state="Failed" title="Not signed in:">
          {hub.detail}
        </Notice>
      )}
      <label>
        Token
        <input
          type="password"
          autocomplete="off"
          required
          pattern="\s*[!-~]+\s*"
          title="A token has no spaces in it."
          value={token}
          onInput={(event) => setToken(event.currentTarget.value)}
        />
      </label>
      <button type="submit" class="primary">
        Sign in
      </button>
      <p class="muted">It is kept in this tab only. To make one for a service account:</p>
      <Command text="kubectl create token ACCOUNT -n NAMESPACE" />
    </form>
  );
}
