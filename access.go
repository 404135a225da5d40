package weir

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	brokers "github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/connectors/webhook"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// Access is what a Restricted request may reach, beside the catalog, the embedded broker and the sample streams.
type Access struct {
	// Folders have the files that it may read and write. Its relative paths start in the first, unless its script's folder is within one.
	// The state folder is never among them.
	Folders []string
	// Hosts are the brokers, registries and webhooks that it may name, each as host or host:port.
	Hosts []string
	// Parameters names those of the engine's own that it may use, in credentials and in the addresses of hosts.
	Parameters []string
}

func deny(at lang.Node, err error) error {
	if err == nil {
		return nil
	}
	return classed{lang.ErrorAt(at, "%v", err), ErrDenied}
}

// The options that name a file, and those that name an address. An exchange has a broker's, after its prefix.
var (
	pathOptions    = []string{"tls_ca", "tls_cert", "tls_key", "registry_ca"}
	addressOptions = []string{"dead_letter", "exchange", "registry"}
)

func optionName(o lang.Option) string {
	return strings.TrimPrefix(strings.ToLower(o.Name.Text), "exchange_")
}

// admitEndpoint is where Access is enforced, for all that a statement reads or writes.
func (e *Engine) admitEndpoint(at endpoint, folder string) (err error) {
	if at.address.File != nil {
		err = deny(at.address, e.admitAddress(at.address.Text, folder, at.options))
	}
	for _, o := range at.options {
		if slices.Contains(pathOptions, optionName(o)) {
			err = cmp.Or(err, deny(o, e.admitPath(o.Value, folder)))
		} else if slices.Contains(addressOptions, optionName(o)) {
			err = cmp.Or(err, deny(o, e.admitAddress(o.Value, folder, at.options)))
		}
	}
	return err
}

func (e *Engine) admitAddress(address, folder string, options []lang.Option) error {
	switch plan.Scheme(address) {
	case "":
		return e.admitGlob(address, folder)
	case "topic", "queue", "demo", "go":
		return nil
	}
	servers, err := serversOf(address, options)
	if err == nil && slices.ContainsFunc(servers, func(server string) bool { return !e.config.Access.allows(server) }) {
		return errors.New("this host is not among those that the operator allows")
	}
	return err
}

// serversOf returns each host:port that an address may lead to.
func serversOf(address string, options []lang.Option) (servers []string, err error) {
	scheme, hosts := plan.Scheme(address), ""
	ports := map[string][]string{"kafka": {"9092"}, "amqp": {"5672"}, "amqps": {"5671"}, "http": {"80"}, "https": {"443"}}[scheme]
	if scheme == "amqp" && slices.ContainsFunc(options, func(o lang.Option) bool { return strings.HasPrefix(optionName(o), "tls") }) {
		ports = append(ports, "5671")
	}
	if strings.HasPrefix(scheme, "http") {
		var parsed *url.URL
		if parsed, err = url.Parse(address); err == nil {
			hosts = parsed.Host
		}
	} else if _, _, hosts, err = brokers.CutCredentials(address[len(scheme+"://"):]); err == nil {
		hosts, _, _ = strings.Cut(hosts, "/")
	}
	if err != nil || ports == nil {
		return nil, errors.New("this is not the address of a file, a broker or a webhook")
	}
	for server := range strings.SplitSeq(hosts, ",") {
		host, port, err := net.SplitHostPort(strings.TrimSpace(server))
		for _, usual := range ports {
			if err != nil {
				host, port = strings.Trim(server, "[] "), ""
			}
			servers = append(servers, net.JoinHostPort(host, cmp.Or(port, usual)))
		}
	}
	return servers, nil
}

func (a Access) allows(server string) bool {
	host, _, _ := net.SplitHostPort(server)
	return host != "" && slices.ContainsFunc(a.Hosts, func(allowed string) bool {
		return strings.EqualFold(allowed, server) || strings.EqualFold(strings.Trim(allowed, "[]"), host)
	})
}

// dial keeps a webhook to the hosts that are allowed and to its own, which the operator wrote or which has been admitted.
func (e *Engine) dial(address string) webhook.Dial {
	if len(e.config.Access.Hosts) == 0 {
		return nil
	}
	own, _ := serversOf(address, nil)
	access := Access{Hosts: slices.Concat(e.config.Access.Hosts, own)}
	return func(ctx context.Context, network, server string) (net.Conn, error) {
		if !access.allows(server) {
			return nil, errorOf(ErrDenied, "%s is not among the hosts that the operator allows", server)
		}
		return new(net.Dialer).DialContext(ctx, network, server)
	}
}

// admitGlob also admits each folder that a pattern passes through, since files may come later.
func (e *Engine) admitGlob(pattern, folder string) error {
	if err := e.admitPath(pattern, folder); err != nil || !strings.ContainsAny(pattern, "*?[") {
		return err
	}
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(folder), pattern)
	}
	for whole := true; strings.ContainsAny(pattern, "*?["); pattern, whole = filepath.Dir(pattern), false {
		// A malformed pattern matches nothing, and the source says so.
		matches, _ := filepath.Glob(pattern)
		for _, match := range matches {
			if info, err := os.Stat(match); err == nil && info.IsDir() == whole || !whole && inside(match, folder) {
				continue
			} else if err := e.admitPath(match, ""); err != nil {
				return err
			}
		}
	}
	return nil
}

var errOutside = errors.New("this path is outside the folders that the operator allows")

func (e *Engine) admitPath(path, folder string) error {
	if path == "-" {
		return errors.New("a remote statement cannot use standard input or output")
	} else if filepath.IsAbs(path) && slices.Contains(strings.Split(filepath.ToSlash(path), "/"), "..") {
		// After a symbolic link, .. does not lead where it seems to.
		return errOutside
	}
	real, err := realPath(absolute(folder, path))
	within := func(folder string) bool {
		root, err := realPath(absolute("", folder))
		return folder != "" && err == nil && inside(root, real)
	}
	e.mutex.Lock()
	scratch := e.scratch
	e.mutex.Unlock()
	if err != nil || !slices.ContainsFunc(e.config.Access.Folders, within) || within(e.config.State) || within(scratch) {
		return errOutside
	} else if info, err := os.Stat(real); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return errors.New("a remote statement cannot use a device, a pipe or a socket")
	}
	return nil
}

func inside(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// realPath resolves the symbolic links of a path whose end need not exist. A link that leads nowhere is an error.
func realPath(path string) (string, error) {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return filepath.EvalSymlinks(path)
	}
	folder, err := realPath(filepath.Dir(path))
	return filepath.Join(folder, filepath.Base(path)), err
}
