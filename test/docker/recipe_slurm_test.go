//go:build real

package docker

import (
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestRealSlurmRecipe(t *testing.T) {
	queue.Join(t)
	l := start(t, "hpc")
	controller := l.node("controller-0")
	l.Apply(l.recipe("slurm", "10.213.54.0/24"))
	l.Equal("the output", l.Output("the output", l.Try("output", "controller")), l.address(controller))
	l.Equal("where a job ran", sortedWords(l.sh(controller, "srun --nodes 2 hostname")), []string{l.node("compute-0"), l.node("compute-1")})

	// This job runs until it is told to end, and so across the restarts that scaling brings.
	job := l.sh(controller, "cd /tmp; sbatch --parsable --no-requeue --nodelist "+l.node("compute-0")+
		" --wrap 'touch begun; until [ -e end ]; do sleep 1; done'")
	l.Eventually("the long job runs", func() error { return l.trySh(l.node("compute-0"), "ls /tmp/begun").Err() })
	l.Run("scale", "compute", "3", "--yes")
	third := l.node("compute-2")
	l.Equal("where a job ran", l.sh(controller, "srun --nodelist "+third+" hostname"), third)
	harness.Contains(t, l.sh(controller, "scontrol show job "+job), "JobState=RUNNING")

	l.sh(l.node("compute-0"), "touch /tmp/end")
	l.Equal("where a job ran", sortedWords(l.sh(third, "srun --nodes 3 hostname")), []string{l.node("compute-0"), l.node("compute-1"), third})
	harness.Contains(t, l.sh(controller, "scontrol show job "+job), "JobState=COMPLETED")
}
