// What outlasts a reload: the place, in the address and the history, and the theme.

import { onClick } from "./elements.js";

/** @import { PageLink, SavedView } from "./types.js" */

/**
 * A page in a notebook's frame may use neither the history nor the storage, and works without them.
 * @template Result
 * @param {() => Result} action
 */
function unlessForbidden(action) {
  try {
    return action();
  } catch (error) {
    if (/** @type {Error} */ (error).name === "SecurityError") return null;
    throw error;
  }
}

// The address holds what a link needs, such as #model=2&change=5. The history also holds the rest of the view.
export const address = {
  canBeShared: location.protocol !== "about:" && window === window.top,

  /** @returns {PageLink} */
  read: () => Object.fromEntries(new URLSearchParams(location.hash.slice(1))),

  /** @returns {SavedView | null} */
  view: () => unlessForbidden(() => history.state),

  /** @param {PageLink} link @param {SavedView | null} view @param {"replaceState" | "pushState"} method */
  write(link, view, method = "replaceState") {
    const url = location.href.split("#")[0] + `#${new URLSearchParams(link)}`.replace(/#$/, "");
    if (this.canBeShared) unlessForbidden(() => history[method](view, "", url));
  },
};

export function startTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = unlessForbidden(() => localStorage.getItem("protodump-theme"));
  const apply = () => {
    root.dataset.theme = chosen ?? (system.matches ? "dark" : "light");
  };
  system.addEventListener("change", apply);
  onClick("theme", () => {
    chosen = root.dataset.theme === "dark" ? "light" : "dark";
    apply();
    unlessForbidden(() => localStorage.setItem("protodump-theme", chosen));
  });
  apply();
}
