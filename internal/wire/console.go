package wire

// ConsolePrefix opens a line that a node writes to its console before it has enrolled, when it has no other voice:
//
//	muster-boot: CAUSE: detail
const ConsolePrefix = "muster-boot: "

// Cause is the word after ConsolePrefix.
type Cause string

// What the install script and the agent say. The last line counts.
const (
	CauseNoRoute        Cause = "no-route"
	CauseClock          Cause = "clock"
	CauseCertificate    Cause = "certificate"
	CauseDownload       Cause = "download"
	CauseInstall        Cause = "install"
	CauseInstalled      Cause = "installed"
	CauseTokenSpent     Cause = "token-spent"
	CauseTokenExpired   Cause = "token-expired"
	CauseTokenInvalid   Cause = "token-invalid"
	CauseTokenMisplaced Cause = "token-misplaced"
	CauseEnrolled       Cause = "enrolled"
)
