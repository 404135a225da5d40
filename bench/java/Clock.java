/** Times a part of a program, so that its start-up is left out. */
final class Clock {
  private final long began = System.nanoTime(), cpuBefore = cpu();

  private static long cpu() { return ProcessHandle.current().info().totalCpuDuration().get().toMillis(); }

  /** Prints the seconds and CPU seconds so far, then some results, and ends the program. */
  void finish(String results) {
    System.out.println((System.nanoTime() - began) / 1e9 + " " + (cpu() - cpuBefore) / 1e3 + " " + results);
    Runtime.getRuntime().halt(0);
  }
}
