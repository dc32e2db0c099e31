package cli

import "slices"

// remarks gathers what is said of many targets, so that each thing is said once.
type remarks []remark

type remark struct {
	names         []string
	message, hint string
}

// add keeps the first one's hint, which may name its target.
func (r *remarks) add(name, message, hint string) {
	i := slices.IndexFunc(*r, func(other remark) bool { return other.message == message })
	if i < 0 {
		i, *r = len(*r), append(*r, remark{message: message, hint: hint})
	}
	(*r)[i].names = append((*r)[i].names, name)
}

func (r remarks) print(out *output, c colour) {
	for _, remark := range r {
		heading := remark.names[0]
		if others := len(remark.names) - 1; others > 0 {
			heading += " and " + counted(others, "other")
		}
		out.printf("\n%s\n", out.paint(c, printable(heading)))
		printProblem(out, 2, remark.message, remark.hint)
	}
}
