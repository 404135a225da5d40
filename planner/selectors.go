package planner

import (
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

func takeSelectors(source *plan.Source, s *lang.CreateSource) {
	if option := optionNamed(s, "selector"); option != nil {
		source.Selector = strings.TrimSpace(option.Value)
	}
	for _, group := range s.Groups {
		source.Groups = append(source.Groups, plan.SelectorGroup{Name: group.Name.Text, Selector: strings.TrimSpace(group.Value)})
	}
}
