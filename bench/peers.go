package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// conda returns the environment with Flink and DuckDB: that in $PEERS, or else one that it installs.
func (b *bench) conda() string {
	prefix := os.Getenv("PEERS")
	if prefix == "" {
		prefix = b.path("peers")
	}
	if _, err := os.Stat(filepath.Join(prefix, "bin", "duckdb")); err != nil {
		output(command("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "apache-flink=2.1", "duckdb-cli"))
	}
	return prefix
}

// need installs a Debian package if its command is missing.
func need(program, name string) {
	output(command("bash", "-c", `source ../.ci/tools.sh && need "$0" "$1"`, program, name))
}

// jars returns a peer's class path. Flink's connector for Kafka has a client of its own, which the others must not see.
func (b *bench) jars(peer string) string {
	list := b.path("classpath")
	if _, err := os.Stat(list); err != nil {
		output(command("bash", "-c", `source ../.ci/tools.sh && classpath java/pom.xml "$0"`, list))
	}
	jars := slices.DeleteFunc(strings.Split(string(must(os.ReadFile(list))), ":"), func(jar string) bool {
		return strings.Contains(filepath.Base(jar), "flink") != (peer == "Flink")
	})
	if peer == "Flink" {
		jars = append(jars, must(filepath.Glob(b.conda()+"/lib/python3.[0-9][0-9]/site-packages/pyflink/lib/*.jar"))...)
	}
	return strings.Join(jars, ":")
}

// java runs one of the programs in the folder java. The cost leaves out its start-up, and it returns the rest of the last line.
func (b *bench) java(peer string, args ...string) (took cost, rest []string) {
	classes := filepath.Dir(b.path("classes", peer, "class"))
	path := b.jars(peer) + ":" + classes
	if !b.compiled[peer] {
		output(command("javac", "-proc:none", "-nowarn", "-d", classes, "-cp", path, "java/Clock.java", "java/"+peer+".java"))
		b.compiled[peer] = true
	}
	// The parallel collector has the best throughput on few cores.
	options := []string{"-Xmx12g", "-XX:+UseParallelGC", "-Djava.io.tmpdir=" + b.fresh("java"), "-cp", path}
	for _, opened := range []string{"java.lang", "java.util", "java.nio"} {
		options = append(options, "--add-opens=java.base/"+opened+"=ALL-UNNAMED")
	}
	took, printed := timed(command("java", slices.Concat(options, []string{peer}, args)...))
	last := printed[strings.LastIndexByte(strings.TrimSpace(printed), '\n')+1:]
	must(fmt.Sscan(last, &took.seconds, &took.cpu))
	return took, strings.Fields(last)[2:]
}

// flink runs statements, of which the last is the job.
func (b *bench) flink(statements string) cost {
	path := b.path("script.sql")
	check(os.WriteFile(path, []byte(statements), 0o644))
	took, _ := b.java("Flink", path)
	return took
}

func (b *bench) broker() string {
	need("kcat", "kcat")
	return b.started("kafka", "WEIR_KAFKA")
}

// started returns the address in a variable, or else starts a broker that ends with the harness.
func (b *bench) started(name, variable string) string {
	if os.Getenv(variable) == "" {
		check(os.Setenv("WEIR_BROKERS_DIR", b.path("brokers")))
		b.cleanups = append(b.cleanups, func() { output(command("../.ci/brokers", "stop", name)) })
		_, address, _ := strings.Cut(strings.TrimSpace(output(command("../.ci/brokers", "start", name))), "=")
		check(os.Setenv(variable, address))
	}
	return os.Getenv(variable)
}
