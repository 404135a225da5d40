const clamp = (n, least, most) => Math.min(Math.max(n, least), most);
const margin = 20;
// The key and the zoom buttons lie at the bottom.
const footer = 30;

// Viewport pans and zooms a scene in its frame by pointer, wheel and keys. It keeps the scene fitted until the user moves it.
export class Viewport {
  #frame;
  #scene;
  #size = { width: 1, height: 1 };
  #x = 0;
  #y = 0;
  #scale = 1;
  #readable = 1;
  #refit = () => this.home();

  constructor(frame, scene, signal) {
    this.#frame = frame;
    this.#scene = scene;
    frame.addEventListener("wheel", event => this.#wheel(event), { passive: false });
    frame.addEventListener("pointerdown", event => this.#drag(event));
    frame.addEventListener("keydown", event => this.#key(event));
    const observer = new ResizeObserver(() => this.#refit?.());
    observer.observe(frame);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  get room() {
    return { width: this.#frame.clientWidth - 2 * margin, height: this.#frame.clientHeight - 2 * margin - footer };
  }

  // resize takes the scene's size, and the least scale at which it can be read.
  resize(size, readable) {
    [this.#size, this.#readable] = [size, readable];
    this.#refit?.();
  }

  // fit shows everything, however small that makes it.
  fit() {
    this.#fitAtLeast(0.01);
    this.#refit = () => this.fit();
  }

  // home shows as much as stays readable, from the top left.
  home() {
    this.#fitAtLeast(this.#readable);
    this.#refit = () => this.home();
  }

  zoom(factor, x = this.#frame.clientWidth / 2, y = this.#frame.clientHeight / 2) {
    const scale = clamp(this.#scale * factor, Math.min(0.05, this.#scale), 2.5), grown = scale / this.#scale;
    this.#refit = null;
    this.#place(x - (x - this.#x) * grown, y - (y - this.#y) * grown, scale);
  }

  // reveal pans just far enough to show an element of the scene.
  reveal(element) {
    const inner = element.getBoundingClientRect(), outer = this.#frame.getBoundingClientRect();
    const shift = (low, high) => outer[low] > inner[low] ? outer[low] - inner[low] + margin : outer[high] < inner[high] ? outer[high] - inner[high] - margin : 0;
    const dx = shift("left", "right"), dy = shift("top", "bottom");
    if (dx || dy) this.#pan(dx, dy);
  }

  #fitAtLeast(least) {
    const { room } = this, { width, height } = this.#size;
    const scale = clamp(Math.min(room.width / width, room.height / height), least, 1.1);
    this.#place(margin + Math.max(0, room.width - width * scale) / 2, margin + Math.max(0, room.height - height * scale) / 2, scale);
  }

  #pan(dx, dy) {
    this.#refit = null;
    this.#place(this.#x + dx, this.#y + dy, this.#scale);
  }

  #place(x, y, scale) {
    [this.#x, this.#y, this.#scale] = [x, y, scale];
    this.#scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.#frame.classList.toggle("distant", scale < 0.6);
  }

  #wheel(event) {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 16, { left, top } = this.#frame.getBoundingClientRect();
    // A pinch on a touchpad arrives as a wheel with Ctrl.
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(clamp(-event.deltaY * unit, -25, 25) / 100), event.clientX - left, event.clientY - top);
    else this.#pan(-event.deltaX * unit, -event.deltaY * unit);
  }

  #drag(down) {
    if (down.button !== 0 || !down.isPrimary) return;
    const released = new AbortController(), { signal } = released;
    let last = down;
    addEventListener("pointermove", event => {
      const dx = event.clientX - last.clientX, dy = event.clientY - last.clientY;
      if (!event.isPrimary || last === down && Math.hypot(dx, dy) < 4) return;
      // With the pointer captured, the drag does not end as a click on a node.
      this.#frame.setPointerCapture(event.pointerId);
      this.#pan(dx, dy);
      last = event;
    }, { signal });
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => released.abort(), { signal });
  }

  #key(event) {
    const step = 60;
    const act = {
      ArrowLeft: () => this.#pan(step, 0), ArrowRight: () => this.#pan(-step, 0),
      ArrowUp: () => this.#pan(0, step), ArrowDown: () => this.#pan(0, -step),
      "+": () => this.zoom(1.25), "=": () => this.zoom(1.25), "-": () => this.zoom(0.8), 0: () => this.fit(),
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }
}
