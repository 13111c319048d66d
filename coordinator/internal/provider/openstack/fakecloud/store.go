package fakecloud

import (
	"fmt"
	"maps"
	"slices"
)

// The collections, by their names in URLs.
const (
	networks       = "networks"
	subnets        = "subnets"
	routers        = "routers"
	ports          = "ports"
	trunks         = "trunks"
	floatingIPs    = "floatingips"
	securityGroups = "security-groups"
	securityRules  = "security-group-rules"
	servers        = "servers"
	flavors        = "flavors"
	keyPairs       = "os-keypairs"
	serverGroups   = "os-server-groups"
	images         = "images"
	volumes        = "volumes"
	balancers      = "loadbalancers"
	listeners      = "listeners"
	pools          = "pools"
	monitors       = "healthmonitors"
	members        = "members"
)

// Object is a resource as JSON. The fake shares no types with the client, so that it can catch the client's mistakes.
type Object map[string]any

func (o Object) id() string { return o.text("id") }

func (o Object) text(key string) string {
	switch value := o[key].(type) {
	case nil:
		return ""
	case string:
		return value
	default:
		return fmt.Sprint(value)
	}
}

func (o Object) number(key string) int {
	if value, ok := o[key].(float64); ok {
		return int(value)
	}
	value, _ := o[key].(int)
	return value
}

func asObject(value any) Object {
	if o, ok := value.(map[string]any); ok {
		return o
	}
	o, _ := value.(Object)
	return o
}

func (o Object) child(key string) Object { return asObject(o[key]) }

func (o Object) values(key string) []any {
	values, _ := o[key].([]any)
	return values
}

func (o Object) children(key string) (children []Object) {
	for _, value := range o.values(key) {
		children = append(children, asObject(value))
	}
	return children
}

// defaults sets the fields that the request left out.
func (o Object) defaults(fields Object) {
	for key, value := range fields {
		if _, set := o[key]; !set {
			o[key] = value
		}
	}
}

func (o Object) with(fields Object) Object {
	merged := maps.Clone(o)
	maps.Copy(merged, fields)
	return merged
}

// links gives [{"id": ...}, ...].
func links(objects ...Object) []any {
	all := []any{}
	for _, o := range objects {
		if o != nil {
			all = append(all, Object{"id": o.id()})
		}
	}
	return all
}

func ids(objects []Object) []any {
	all := []any{}
	for _, o := range objects {
		all = append(all, o.id())
	}
	return all
}

func (c *Cloud) newID() string {
	c.serial++
	return fmt.Sprintf("00000000-0000-4000-8000-%012d", c.serial)
}

func (c *Cloud) add(kind string, o Object) Object {
	o.defaults(Object{"id": c.newID(), "project_id": Project})
	if kind == ports || kind == routers {
		o.defaults(Object{revision: 1})
	}
	c.store[kind] = append(c.store[kind], o)
	return o
}

func (c *Cloud) filter(kind string, keep func(Object) bool) (found []Object) {
	for _, o := range c.store[kind] {
		if keep(o) {
			found = append(found, o)
		}
	}
	return found
}

func (c *Cloud) where(kind, key, value string) []Object {
	return c.filter(kind, func(o Object) bool { return o.text(key) == value })
}

func (c *Cloud) find(kind, id string) Object {
	if at := slices.IndexFunc(c.store[kind], func(o Object) bool { return o.id() == id }); at >= 0 {
		return c.store[kind][at]
	}
	return nil
}

func (c *Cloud) drop(kind, key, value string) {
	c.store[kind] = slices.DeleteFunc(c.store[kind], func(o Object) bool { return o.text(key) == value })
}

// transition is the end of a change, which comes after some more requests to a service.
type transition struct {
	service string
	left    int
	finish  func()
}

func (c *Cloud) after(service string, finish func()) {
	c.pending = append(c.pending, &transition{service, 1, finish})
}

func (c *Cloud) tick(service string) {
	var due []*transition
	c.pending = slices.DeleteFunc(c.pending, func(t *transition) bool {
		if t.service != service {
			return false
		}
		if t.left--; t.left < 0 {
			due = append(due, t)
		}
		return t.left < 0
	})
	for _, t := range due {
		t.finish()
	}
}

func (c *Cloud) settle() {
	for len(c.pending) > 0 {
		c.tick(c.pending[0].service)
	}
}
