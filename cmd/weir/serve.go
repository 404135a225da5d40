package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/cmd/weir/server"
	"github.com/weir-cql/weir/lang"
)

const (
	tokenVariable = "WEIR_TOKEN"
	// shortestPublicToken is too long to be guessed over a network.
	shortestPublicToken = 16
	// loggedBadRows is how many are logged in a minute.
	loggedBadRows = 5
)

type serveCommand struct {
	Scripts []string `arg:"" optional:"" name:"script" help:"Scripts to apply at each start."`
	Listen  string   `default:"127.0.0.1:7070" placeholder:"ADDR" help:"The address to listen on. The default is 127.0.0.1:7070."`
	State   string   `placeholder:"DIR" help:"The folder that keeps the catalog, the queries and their input."`
	runFlags
	checkpointFlags

	TLSCert     string   `name:"tls-cert" and:"tls" placeholder:"FILE" help:"The server's certificate chain, in PEM."`
	TLSKey      string   `name:"tls-key" and:"tls" placeholder:"FILE" help:"The certificate's private key."`
	Insecure    bool     `help:"Listen beyond loopback without TLS, such as behind a proxy that has it."`
	Name        []string `placeholder:"HOST" help:"A further name under which clients reach the server."`
	AllowFolder []string `placeholder:"DIR" sep:"none" type:"existingdir" help:"A folder that remote statements may read and write."`
	AllowHost   []string `placeholder:"HOST[:PORT]" help:"A broker, registry or webhook that remote statements may reach."`
	AllowParam  []string `placeholder:"NAME" help:"A parameter of the server's that remote statements may use as a credential."`

	MaxQueries     int        `default:"10000" placeholder:"N" help:"The most queries. The default is 10000."`
	MaxFollowers   int64      `placeholder:"N" help:"The most followers. The default is 2000."`
	MaxConnections int64      `placeholder:"N" help:"The most connections. The default is 4096."`
	LogFormat      string     `enum:"text,json" default:"text" placeholder:"FORMAT" help:"text or json."`
	LogLevel       slog.Level `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error."`
}

func (c *serveCommand) Run() error {
	ctx, stop := untilSignal()
	defer stop()
	// A closed log must not end the server.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	scripts, err := readScripts(c.Scripts)
	if err != nil {
		return err
	}
	address, config, err := c.configure()
	if err != nil {
		return usageError{err}
	}
	// Whoever connects early waits in the listener's queue until the catalog is back.
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("%w\nhint: --listen takes another address", err)
	}
	// Serve has closed it, unless the start failed.
	defer func() { _ = listener.Close() }()
	engine, err := c.open(ctx, config.Log)
	if err != nil {
		return err
	}
	var printing sync.WaitGroup
	defer printing.Wait()
	if len(scripts) > 0 {
		err = c.apply(ctx, engine, scripts, config.Log, &printing)
	}
	if err == nil {
		config.Token, err = c.welcome(listener, config)
	}
	if err != nil {
		return errors.Join(err, engine.Close())
	}
	if err = server.New(engine, config).Serve(ctx, listener); err == nil {
		config.Log.Info("stopped", "checkpoint", config.Durable)
	}
	return err
}

func (c *serveCommand) configure() (*net.TCPAddr, server.Config, error) {
	config := server.Config{Names: c.Name, Limits: server.DefaultLimits(), Version: version(), Durable: c.State != ""}
	limits, logging := &config.Limits, &slog.HandlerOptions{Level: c.LogLevel}
	limits.Followers, limits.Connections = cmp.Or(c.MaxFollowers, limits.Followers), cmp.Or(c.MaxConnections, limits.Connections)
	if c.MaxQueries < 1 || limits.Followers < 1 || limits.Connections < 1 {
		return nil, config, errors.New("--max-queries, --max-followers and --max-connections take a number above 0")
	}
	if config.Log = slog.New(slog.NewTextHandler(os.Stderr, logging)); c.LogFormat == "json" {
		config.Log = slog.New(slog.NewJSONHandler(os.Stderr, logging))
	}
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, config, fmt.Errorf("--listen takes an address such as 127.0.0.1:7070: %w", err)
	}
	if host := (&url.URL{Host: c.Listen}).Hostname(); host != "" {
		config.Names = append(config.Names, host)
	}
	if c.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return nil, config, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificate = &certificate
	}
	if config.Public = !address.IP.IsLoopback(); config.Public && config.Certificate == nil && !c.Insecure {
		return nil, config, fmt.Errorf("%s is open to other machines, so it needs --tls-cert and --tls-key\n"+
			"hint: 127.0.0.1:%d is for this machine alone; behind a proxy that has TLS, pass --insecure", c.Listen, address.Port)
	}
	return address, config, nil
}

func (c *serveCommand) open(ctx context.Context, log *slog.Logger) (*weir.Engine, error) {
	every, err := c.checkpointEvery()
	if err != nil {
		return nil, err
	}
	if c.State != "" {
		// Its files hold the events.
		if err := os.MkdirAll(c.State, 0o700); err != nil {
			return nil, err
		}
	}
	var minute, logged atomic.Int64
	return weir.Open(ctx, weir.Config{State: c.State, CheckpointEvery: every, Parameters: c.parameter, Workers: c.Workers, MaxMemory: c.limitMemory(),
		MaxQueries: c.MaxQueries, Access: weir.Access{Folders: c.AllowFolder, Hosts: c.AllowHost, Parameters: c.AllowParam}, Stdout: os.Stdout,
		Notify: func(message string) { log.Warn(lang.Redact(message)) },
		BadRow: func(bad weir.BadRow) {
			if now := time.Now().Unix() / 60; minute.Swap(now) != now {
				logged.Store(0)
			}
			// Its text and reason may quote an event, and so stay in the stream of errors.
			if logged.Add(1) <= loggedBadRows {
				log.Warn("bad row; the stream `errors` has it", "source", lang.Redact(bad.Source), "position", lang.Redact(bad.Position), "query", lang.Redact(bad.Query))
			}
		}})
}

// apply brings the catalog in line with the start-up scripts. Their bare queries go on printing until the engine is closed.
func (c *serveCommand) apply(ctx context.Context, engine *weir.Engine, scripts []weir.Script, log *slog.Logger, printing *sync.WaitGroup) error {
	printer, err := weir.NewPrinter(c.format(), os.Stdout)
	if err != nil {
		return err
	}
	outcome, applied := make(chan error, 1), false
	out := weir.Output{Printer: printer, Notify: func(message string) { log.Info(lang.Redact(message)) },
		Report: func(report *weir.Report) error { return display.WriteReport(os.Stdout, "table", report) },
		Applied: func([]weir.QueryInfo) {
			applied = true
			outcome <- nil
		}}
	printing.Go(func() {
		_, err := engine.Run(ctx, weir.Request{Scripts: scripts, Ensure: true, Prune: true, Keep: true}, out)
		if !applied {
			outcome <- err
		} else if err != nil && !errors.Is(err, weir.ErrClosed) {
			log.Error("a SELECT of the start-up script has failed", "error", lang.Redact(err.Error()))
		}
	})
	return <-outcome
}

// welcome settles the token, and says where the server is.
func (c *serveCommand) welcome(listener net.Listener, config server.Config) (token server.Token, err error) {
	bound := listener.Addr().(*net.TCPAddr)
	link := url.URL{Scheme: "http", Host: bound.String()}
	if config.Certificate != nil {
		link.Scheme = "https"
	}
	if bound.IP.IsUnspecified() {
		link.Host = net.JoinHostPort(cmp.Or(append(c.Name, "localhost")...), strconv.Itoa(bound.Port))
	}
	secret, kept := os.Getenv(tokenVariable), false
	if secret == "" && c.State != "" {
		if token, kept, err = server.ReadToken(c.State); err != nil {
			return token, err
		}
	}
	if !config.Durable {
		config.Log.Warn("without --state nothing is kept: the catalog, the queries and their events end with this process")
	}
	if config.Public && config.Certificate == nil {
		config.Log.Warn("listening beyond loopback without TLS: the token and all data cross the network in the clear")
	}
	if config.Public && secret != "" && len(secret) < shortestPublicToken {
		config.Log.Warn(tokenVariable + " is short enough to be guessed; give it at least 16 random characters")
	}
	switch {
	case secret != "":
		token = server.TokenOf(secret)
	case kept:
		config.Log.Info("the token is the one shown at the first start; for a new one, delete " + filepath.Join(c.State, server.TokenFile))
	default:
		// It is shown before it is kept, so that a crash never leaves one that nobody has seen.
		secret = server.NewSecret()
		fmt.Fprintf(os.Stderr, "weir: here is the server's token, which is shown only this once:\n\n  export %s=%s\n  %s/#token=%s\n\n", tokenVariable, secret, &link, secret)
		if token = server.TokenOf(secret); c.State != "" {
			err = token.Keep(c.State)
		}
	}
	config.Log.Info("listening", "url", link.String())
	return token, err
}
