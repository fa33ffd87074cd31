// Asking for the service's token.

import { address, request } from "../api.js";
import { fill, h } from "../dom.js";
import { sentence } from "../format.js";
import { emptyState } from "../widgets.js";

export function signInPage(onsignedin) {
  const field = {
    type: "password",
    autocomplete: "current-password",
    required: true,
    autofocus: true,
  };
  const input = h("input.field", { ...field, placeholder: "Token", "aria-label": "Token" });
  const fault = h("p.fault", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    const body = JSON.stringify({ token: input.value.trim() });
    try {
      await request(address(["session"]), {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body,
      });
      onsignedin();
    } catch (error) {
      fill(fault, sentence(error.message));
      input.select();
    }
  }
  const form = h("form.sign-in", { onsubmit }, input, h("button.button.primary", "Sign in"), fault);
  return {
    title: "Sign in",
    content: emptyState(
      "lock",
      "Sign in",
      "Open the address that `veduta serve` printed, or give its `VEDUTA_TOKEN`.",
      form,
    ),
  };
}
