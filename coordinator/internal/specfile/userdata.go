package specfile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/coordinator/internal/userdata"
	"github.com/muster/muster/internal/cluster"
)

// checkUserData checks a role's parts as a server would get them. Their size depends on the coordinator, so a plan checks that.
func (c *checker) checkUserData(path string, role *cluster.Role) {
	files := userdata.FilesOf(c.Bundle, role)
	if slices.ContainsFunc(files, func(f userdata.File) bool { _, read := c.Files[f.Name]; return !read && f.Name != "" }) {
		return
	}
	err := userdata.CheckFiles(files)
	if bad, ok := errors.AsType[*userdata.FileError](err); !ok {
		return
	} else if shared := len(c.Spec.UserData); bad.Index < shared {
		c.add(fmt.Sprintf("userData[%d]", bad.Index), "%v", err)
	} else {
		c.add(fmt.Sprintf("%s.userData[%d]", path, bad.Index-shared), "%v", err)
	}
}
