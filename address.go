package weir

import (
	"net/url"
	"path/filepath"
	"strings"

	"github.com/weir-cql/weir/planner/plan"
)

func isKafka(source *plan.Source) bool { return plan.Scheme(source.Endpoint.Address) == "kafka" }

func coordinated(source *plan.Source) bool { return source.Coordinated() }

func isErrors(source *plan.Source) bool { return source.Kind == plan.ErrorSource }

func isEmbedded(address string) bool {
	return plan.Scheme(address) == "topic" || plan.Scheme(address) == "queue"
}

func isWebhook(address string) bool {
	return plan.Scheme(address) == "http" || plan.Scheme(address) == "https"
}

func isJMS(source *plan.Source) bool {
	return isEmbedded(source.Endpoint.Address) || strings.HasPrefix(plan.Scheme(source.Endpoint.Address), "amqp")
}

func isQueue(source *plan.Source) bool {
	return plan.Scheme(source.Endpoint.Address) == "queue" || remoteQueue(source) != ""
}

// remoteQueue returns the name of a source's queue on a JMS broker, or "" if it has none.
func remoteQueue(source *plan.Source) string {
	_, path, _ := strings.Cut(plan.Place(source.Endpoint.Address), ":///")
	kind, name, _ := strings.Cut(path, "/")
	if !isJMS(source) || isEmbedded(source.Endpoint.Address) || !strings.EqualFold(kind, "queue") {
		return ""
	}
	// The connector refuses a bad escape.
	name, _ = url.PathUnescape(name)
	return name
}

func onBroker(endpoint *plan.Endpoint) bool {
	return endpoint != nil && plan.Scheme(endpoint.Address) != ""
}

func isFile(endpoint *plan.Endpoint) bool {
	return endpoint != nil && endpoint.Address != "-" && !onBroker(endpoint)
}

// absolute returns a path that starts in a folder in a form that can be compared.
func absolute(folder, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}
