package daemon

// situation is a state of affairs without which a promise would be kept for want of a chance to break it.
type situation string

const (
	restoreAfterLoss       situation = "a restore follows a lost store"
	restoreOfOlderSpec     situation = "a backup has an older spec"
	restoreBeforeServers   situation = "a backup is older than a running server"
	restoreOfNoCluster     situation = "a backup is older than the cluster"
	restoreOfOpenTurn      situation = "a backup has a replacement under way"
	restoreDuringTurn      situation = "a restore cuts a replacement short"
	backupOfEmptyStore     situation = "an empty store is backed up over the cluster's"
	storeLostWhileRunning  situation = "the store is deleted under a running daemon"
	destroyedByMark        situation = "a cluster whose store is lost is destroyed"
	secondCopyRefused      situation = "an empty store refuses a second copy"
	masterDeleted          situation = "one of three masters loses its server"
	masterChanged          situation = "one of three masters takes new settings"
	masterDownAfterRestore situation = "one of three masters changes after a restore"
	portUpdated            situation = "a port with a stranger's group is updated"
	metadataUpdated        situation = "metadata with a stranger's item is updated"
	workerWaited           situation = "a worker waits for the masters"
	declaredDone           situation = "muster asks about a setup.first that has succeeded"
	declaredUndone         situation = "muster asks about a setup.first that has not"
	volumeReattached       situation = "a stranger's volume moves to a new server"

	masterRebooted  situation = "one of three masters is rebooted"
	masterUpdated   situation = "one of three masters reboots for an update"
	rebootPutOff    situation = "Zincati holds its slot, and puts its reboot off"
	slotGivenBack   situation = "Zincati gives its slot back without a reboot"
	masterStopped   situation = "one of three masters is stopped"
	masterResized   situation = "one of three masters is resized"
	masterRebuilt   situation = "one of three masters is rebuilt"
	patched         situation = "a command runs before a reboot"
	resultUnknown   situation = "the result of a command is lost"
	resizeConfirmed situation = "a resize is confirmed"
	resizeReverted  situation = "a resize is reverted"
)

var situations = []situation{restoreAfterLoss, restoreOfOlderSpec, restoreBeforeServers, restoreOfNoCluster, restoreOfOpenTurn,
	restoreDuringTurn, backupOfEmptyStore, storeLostWhileRunning, destroyedByMark, secondCopyRefused,
	masterDeleted, masterChanged, masterDownAfterRestore, portUpdated, metadataUpdated, volumeReattached,
	workerWaited, declaredDone, declaredUndone,
	frozenAtWork, writeFenced, callFenced,
	masterUpdated, rebootPutOff, slotGivenBack,
	masterRebooted, masterStopped, masterResized, masterRebuilt, patched, resultUnknown, resizeConfirmed, resizeReverted}

func (w *world) cover(s situation) { w.locked(func() { w.covered[s] = true }) }
