// Signing in with one of the service's tokens, and signing out.

import { send } from "../api.js";
import { formDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { sentence } from "../format.js";
import { forgetAllVisits } from "../kept.js";
import { toast } from "../toast.js";
import { emptyState, prose } from "../widgets.js";

const SESSION_S = 30 * 24 * 3600;
const TOKEN_FIELD = {
  type: "password",
  name: "token",
  autocomplete: "current-password",
  required: true,
  autofocus: true,
};

/** Takes a token, or a whole address that holds one. */
const signIn = (text) =>
  send("POST", ["session"], { token: text.trim().replace(/^http.*[?&]token=/, "") });

export function signInPage(onsignedin) {
  const input = h("input.field", { ...TOKEN_FIELD, placeholder: "Token", "aria-label": "Token" });
  const fault = h("p.fault", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await signIn(input.value);
      onsignedin();
    } catch (error) {
      fill(fault, sentence(error.message));
      input.select();
    }
  }
  const form = h("form.sign-in", { onsubmit }, input, h("button.button.primary", "Sign in"), fault);
  const text = "Give your token, or paste the address that Veduta printed when it was started.";
  return { title: "Sign in", content: emptyState("lock", "Sign in", text, form) };
}

/** For one who may only look. */
export const editorDialog = (signal) =>
  formDialog({
    title: "Sign in to make changes",
    body: [
      h("p.muted", prose("Whoever runs this service sets the edit token, as `VEDUTA_EDIT_TOKEN`.")),
      h("label", "Edit token", h("input.field", TOKEN_FIELD)),
    ],
    action: "Sign in",
    signal,
    async onsubmit({ token }) {
      if (!(await signIn(token)).may_edit) throw new Error("That token may only look.");
      location.reload();
    },
  });

/** This works while the service is down: the cookie set here makes it end the session later. */
export async function signOut(session) {
  // biome-ignore lint/suspicious/noDocumentCookie: The Cookie Store API needs HTTPS.
  document.cookie = `${session.sign_out_cookie}=1; path=/; max-age=${SESSION_S}; samesite=lax`;
  await forgetAllVisits();
  history.replaceState(history.state, "", location.pathname);
  dispatchEvent(new Event("signedout"));
  await send("DELETE", ["session"]).catch(() => toast("You are signed out."));
}
