package migrate

import "github.com/kube-cred/kube-cred/internal/terraform/tfconfig"

// Plan is a migration that has yet to be written. Its positions are those of the
// files as they were: see [Plan.After].
type Plan struct {
	Dir     string
	Changes []Change
	// Chart is the path of the guards' chart, if that is to be made.
	Chart string
	// Migrated are the provider blocks that change, Done those that need not, and
	// Left those that cannot.
	Migrated, Done []tfconfig.Block
	Left           []Left
	// NeedsPath says that a block which changes runs the kube-cred on PATH, and
	// ProviderSource is set if one runs the provider's.
	NeedsPath      bool
	ProviderSource string
	// Open is what each machine must see to, because no block of these providers can.
	Open []string
	// Removed are the data sources and locals that nothing uses any more.
	Removed []tfconfig.Address
	// Stored are the data sources whose credentials were replaced. The state
	// holds those for as long as the data source stays, and its earlier versions for good.
	Stored  []tfconfig.Address
	Caveats []*tfconfig.Remark
	// Unread says why each file that could not be read was not.
	Unread []*tfconfig.Remark
	// Backends are the kubernetes backends that only their owner can move.
	Backends []Backend

	// stages are the Changes in steps. Within one, the files may change in any
	// order, and the module stays valid.
	stages  [][]Change
	journal journal
	// generated says that the blocks are written into a module by Terragrunt.
	generated bool
}

// IsEmpty reports whether there is nothing to write.
func (p *Plan) IsEmpty() bool { return len(p.Changes) == 0 && p.Chart == "" && !p.Resumes() }

// Resumes reports whether an earlier run was cut short.
func (p *Plan) Resumes() bool { return p.journal.text != nil }

// Left is a block that stays as it is.
type Left struct {
	tfconfig.Block
	Why *tfconfig.Remark
	// Paste is what its author could put in the place of its credential, if that is known.
	Paste string
}

func (l Left) is(block tfconfig.Block) bool { return l.At == block.At && l.Address == block.Address }
