export const pause = (milliseconds, signal) => new Promise(resolve => {
  const wake = () => {
    clearTimeout(timer);
    signal.removeEventListener("abort", wake);
    resolve();
  };
  const timer = setTimeout(wake, milliseconds);
  signal.addEventListener("abort", wake);
});

// repeat does some work, and again after each pause, until the signal. It rests while the tab is hidden.
export async function repeat(work, milliseconds, signal) {
  while (!signal.aborted) {
    if (!document.hidden) await work();
    if (!signal.aborted) await pause(milliseconds, signal);
  }
}
