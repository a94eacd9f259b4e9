// In a narrow window the side columns are drawers, and one at most is open. The style sheet says what is narrow.

import { byId, onClick } from "./elements.js";

export class Drawers {
  /** @type {"sidebar" | "panel" | ""} */
  open = "";

  constructor() {
    onClick("open-sidebar", () => {
      this.openSidebar();
      byId("close-sidebar").focus();
    });
    onClick("open-panel", () => {
      if (this.open === "panel") this.close();
      else this.openPanel();
    });
    for (const id of ["close-sidebar", "close-panel", "shade"]) onClick(id, () => this.close());
    this.set("");
  }

  get areInUse() {
    return byId("open-sidebar").offsetWidth > 0;
  }

  /** @param {Drawers["open"]} name */
  set(name) {
    const closing = this.open !== name && this.open;
    const hadFocus = closing && byId(closing).contains(document.activeElement);
    this.open = name;
    byId("viewer").dataset.drawer = name;
    for (const drawer of ["sidebar", "panel"])
      byId(`open-${drawer}`).setAttribute("aria-expanded", String(drawer === name));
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
