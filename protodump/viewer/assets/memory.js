// What outlasts a reload: the place, in the address and the history, and the theme.

// A page in a notebook's frame may use neither the history nor the storage, and works without them.
function unlessForbidden(action) {
  try {
    return action();
  } catch (error) {
    if (error.name === "SecurityError") return null;
    throw error;
  }
}

// The address holds what a link needs, such as #model=2&change=5. The history also holds the rest of the view.
const address = {
  canBeShared: location.protocol !== "about:" && window === window.top,

  read: () => Object.fromEntries(new URLSearchParams(location.hash.slice(1))),

  view: () => unlessForbidden(() => history.state),

  write(link, view, method = "replaceState") {
    const url = location.href.split("#")[0] + `#${new URLSearchParams(link)}`.replace(/#$/, "");
    if (this.canBeShared) unlessForbidden(() => history[method](view, "", url));
  },
};

function startTheme() {
  const root = document.documentElement,
    system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = unlessForbidden(() => localStorage.getItem("protodump-theme"));
  const apply = () => (root.dataset.theme = chosen ?? (system.matches ? "dark" : "light"));
  system.addEventListener("change", apply);
  onClick("theme", () => {
    chosen = root.dataset.theme === "dark" ? "light" : "dark";
    apply();
    unlessForbidden(() => localStorage.setItem("protodump-theme", chosen));
  });
  apply();
}
