package sources

import "github.com/spf13/pflag"

// Flag annotations tell the parser, the completions and the config schema what
// a setting holds.
const (
	AnnotationPath     = "path"
	AnnotationChoices  = "choices"
	AnnotationRequired = "required"
	// AnnotationLabel marks a setting that tells a target from others of its source.
	AnnotationLabel = "label"
	// AnnotationNotForExec marks a setting that an exec block has no use for.
	AnnotationNotForExec = "not-for-exec"
	// AnnotationCommand marks the list that takes the arguments after --.
	AnnotationCommand = "command"
)

// PathVar defines a setting that names a file. The parser makes it absolute.
func PathVar(fs *pflag.FlagSet, p *string, name, usage string) {
	fs.StringVar(p, name, "", usage)
	Annotate(fs, name, AnnotationPath)
}

// ChoiceVar defines a setting that the parser holds to the choices.
func ChoiceVar(fs *pflag.FlagSet, p *string, name, value, usage string, choices ...string) {
	fs.StringVar(p, name, value, usage)
	Annotate(fs, name, AnnotationChoices, choices...)
}

// Require makes the parser refuse a target that lacks these settings.
func Require(fs *pflag.FlagSet, names ...string) { Mark(fs, AnnotationRequired, names...) }

// Mark gives each of the flags an annotation that has no value.
func Mark(fs *pflag.FlagSet, annotation string, names ...string) {
	for _, name := range names {
		Annotate(fs, name, annotation)
	}
}

// Annotate marks a flag that has been defined.
func Annotate(fs *pflag.FlagSet, name, annotation string, values ...string) {
	if err := fs.SetAnnotation(name, annotation, values); err != nil {
		panic(err)
	}
}

// Annotated reports whether the flag has the mark.
func Annotated(flag *pflag.Flag, annotation string) bool {
	_, ok := flag.Annotations[annotation]
	return ok
}
