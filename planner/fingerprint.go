package planner

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/weir-cql/weir/planner/plan"
)

// layoutOptions decide how a destination's rows are written, which must not change halfway through a file or topic.
var layoutOptions = []string{"format", "delimiter", "header", "key"}

// Fingerprint identifies what an output computes and where it goes, however its text is laid out.
// It leaves out brokers' hosts and connectors' other options, so that it tells nothing of a password and outlasts a change of one.
func Fingerprint(output *plan.Output) (string, error) {
	var description strings.Builder
	encoder := json.NewEncoder(&description)
	numbers := map[*plan.Node]int{}
	var err error
	plan.Walk([]*plan.Node{output.Node}, func(n *plan.Node) {
		numbers[n] = len(numbers)
		for _, input := range n.Inputs {
			fmt.Fprint(&description, numbers[input], " ")
		}
		fmt.Fprintf(&description, "%T %d %v ", n.Op, n.Flow, n.Types())
		if n.Shared {
			description.WriteString(key(plan.Place(n.Query)))
		}
		if scan, ok := n.Op.(*plan.Scan); ok {
			s := scan.Source
			fmt.Fprintf(&description, "%q %q %d %v %v %d %d %v %x\n", key(plan.Place(s.Name)), plan.Place(s.Endpoint.Address), s.Kind, s.Columns,
				s.Traits.Finite, s.TimeColumn, s.Lateness, s.StatedLateness, s.Inserted)
			if s.Selector != "" || len(s.Groups) > 0 || s.Durable != "" {
				fmt.Fprintf(&description, "%q %q %q\n", s.Selector, s.Groups, s.Durable)
			}
		} else if err == nil {
			err = encoder.Encode(n.Op)
		}
	})
	fmt.Fprintln(&description, output.Node.Columns, output.Bundles)
	if output.Destination != nil {
		description.WriteString(plan.Place(output.Destination.Address))
		for _, name := range layoutOptions {
			if value, given := output.Destination.Options[name]; given {
				fmt.Fprintf(&description, " %s=%q", name, value)
			}
		}
	}
	sum := sha256.Sum256([]byte(description.String()))
	return hex.EncodeToString(sum[:16]), err
}
