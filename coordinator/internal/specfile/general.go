package specfile

import "io/fs"

// General is Template for a cluster without OpenShift, whose inventory has the style plain.
func General(provider, name string) ([]byte, error) {
	general := "general/" + provider
	if _, err := fs.Stat(templates, "templates/"+general+".yaml"); err != nil {
		return Template(provider, name) // it says which providers there are
	}
	return Template(general, name)
}
