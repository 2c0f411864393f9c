package fromcanal

import (
	"github.com/goccy/go-yaml"

	"github.com/freedoor/freedoor/internal/importing"
)

// document is a freedoor.yaml.
type document struct {
	State     importing.Reference         `yaml:"state"`
	Sources   map[string]importing.Source `yaml:"sources"`
	Targets   map[string]target           `yaml:"targets"`
	Pipelines []pipeline                  `yaml:"pipelines"`
	names     importing.Names
}

type target struct {
	URL importing.Reference `yaml:"url"`

	PasswordHash importing.Reference `yaml:"password_hash,omitempty"`
	Open         bool                `yaml:"open,omitempty"`
	ZooKeeper    []string            `yaml:"zookeeper,omitempty"`
	Advertise    importing.Scalar    `yaml:"advertise,omitempty"`

	SASL        string `yaml:"sasl,omitempty"`
	Compression string `yaml:"compression,omitempty"`

	Group     importing.Scalar `yaml:"group,omitempty"`
	Tag       importing.Scalar `yaml:"tag,omitempty"`
	Namespace importing.Scalar `yaml:"namespace,omitempty"`

	Format          string           `yaml:"format,omitempty"`
	TopicRules      importing.Scalar `yaml:"topic_rules,omitempty"`
	PartitionHash   importing.Scalar `yaml:"partition_hash,omitempty"`
	HashDatabase    *bool            `yaml:"hash_database,omitempty"`
	Partitions      uint64           `yaml:"partitions,omitempty"`
	TopicPartitions yaml.MapSlice    `yaml:"topic_partitions,omitempty"`
	Partition       uint64           `yaml:"partition,omitempty"`
	MaxMessageBytes uint64           `yaml:"max_message_bytes,omitempty"`
}

type pipeline struct {
	Name   string   `yaml:"name"`
	From   []string `yaml:"from,flow"`
	To     string   `yaml:"to"`
	DDL    string   `yaml:"ddl,omitempty"`
	Tables []rule   `yaml:"tables"`
}

type rule struct {
	Regex   importing.Scalar   `yaml:"regex"`
	Except  []importing.Scalar `yaml:"except,omitempty"`
	Include []importing.Scalar `yaml:"include,omitempty,flow"`
	Exclude []importing.Scalar `yaml:"exclude,omitempty,flow"`
	Skip    []string           `yaml:"skip,omitempty,flow"`
}

func (d *document) addSource(name string, s importing.Source) {
	if d.Sources == nil {
		d.Sources, d.Targets = map[string]importing.Source{}, map[string]target{}
	}
	d.Sources[name] = s
}

// addPipeline comes after its sources.
func (d *document) addPipeline(p pipeline, to target) {
	p.To, d.Targets[p.Name] = p.Name, to
	d.Pipelines = append(d.Pipelines, p)
}
