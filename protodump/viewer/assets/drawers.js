// In a narrow window the side columns are drawers, and one at most is open. The style sheet says what is narrow.

class Drawers {
  constructor() {
    onClick("open-sidebar", () => {
      this.openSidebar();
      byId("close-sidebar").focus();
    });
    onClick("open-panel", () => (this.open === "panel" ? this.close() : this.openPanel()));
    for (const id of ["close-sidebar", "close-panel", "shade"]) onClick(id, () => this.close());
    this.set("");
  }

  get areInUse() {
    return byId("open-sidebar").offsetWidth > 0;
  }

  set(name) {
    const closing = this.open !== name && this.open;
    const hadFocus = closing && byId(closing).contains(document.activeElement);
    this.open = byId("viewer").dataset.drawer = name;
    for (const each of ["sidebar", "panel"]) byId(`open-${each}`).setAttribute("aria-expanded", each === name);
    if (hadFocus) byId(`open-${closing}`).focus();
  }

  openSidebar() {
    if (this.areInUse) this.set("sidebar");
  }

  openPanel() {
    if (this.areInUse) this.set("panel");
  }

  // Returns whether there was one to close.
  close() {
    const wasOpen = Boolean(this.open) && this.areInUse;
    this.set("");
    return wasOpen;
  }
}
