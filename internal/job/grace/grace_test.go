package grace

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"regexp"
	"testing"
	"time"
)

// inShim reads a period from the plugin's C.
func inShim(t *testing.T, file, name string) time.Duration {
	t.Helper()
	source, err := os.ReadFile("../../../slurmplugin/shim/" + file)
	match := regexp.MustCompile(`\b` + name + ` = (\d+)`).FindSubmatch(source)
	if match == nil {
		t.Fatalf("%s does not define %s (error: %v)", file, name, err)
	}
	period, err := time.ParseDuration(string(match[1]) + "ms")
	if err != nil {
		t.Fatal(err)
	}
	return period
}

func TestOrder(t *testing.T) {
	const (
		deathReported = ExitStatus + ReportBatch                // from the end of a rank's connection
		verdict       = ReportBatch + KilledWindow + FaultQuery // from a fault, if a server is slow
		exitReported  = ConnectionEnd + ReportBatch             // from a rank's exit, if a child holds its connection
		deathJudged   = max(ExitStatus, ConnectionEnd) + verdict
	)
	var (
		stepdHold = inShim(t, "hold.c", "HOLD_MS")
		taskStart = inShim(t, "task.c", "ANSWER_MS")
		taskWait  = inShim(t, "progress.c", "VERDICT_MS")
		ownEnd    = inShim(t, "srun.c", "OWN_END_MS")
		killedEnd = inShim(t, "srun.c", "KILLED_END_MS")
		headEnd   = inShim(t, "srun.c", "HEAD_END_MS")
	)
	for _, rule := range []struct {
		shorter, longer time.Duration
		reason          string
	}{
		{deathReported, FaultWindow, "a death whose status never comes is heard before its effects are judged"},
		{LastMessage - AbortLead, FaultWindow, "a death whose connection stays open is found by the head's query, if it outranks the first fault"},
		{LastMessage, ConnectionEnd, "the head's query shortens the wait for a connection"},
		{FaultWindow, KilledWindow, "a cancellation gets longer to show than a plain fault"},
		{KilledWindow, AllLostWindow, "the loss of every server gets longer still"},
		{KilledWindow, Unreachable, "a node that died is named before a peer's complaint of it counts"},
		{RelayDrop, Unreachable, "a relayed server's loss is known before a complaint would count"},
		{FaultWindow, SurvivorWindow, "survivors that give up end the job before they are said to go on"},
		{EndingBatch + Tick, NeedsPeers, "a server hears of an ending before it judges who needs the rank"},
		{SignalHold, KilledWindow, "the head hears of a held signal before it blames a rank that died of it"},
		{SigtermSkew, JobSignal, "a signal reaches every node before the ranks that lack it are held up"},
		{SignalHold, SignalSkew, "a held signal still counts as a copy of the first"},

		{AbortLead, 0, "a death outranks an abort"},
		{0, KilledLead, "SIGKILL outranks another death"},
		{KilledLead, NodeLostLead, "a lost node outranks SIGKILL"},
		{NodeLostLead + AllLostWindow + FaultQuery, SetupLead, "a mismatch outranks all that can be heard with it"},

		{verdict, AbortHold, "a process that aborts stays until the verdict"},
		{AbortHold, AbortAnswer, "a rank that aborts waits for its server's answer"},
		{verdict, VersionMismatch, "the head names a mismatch before a server does"},
		{ExitStatus + verdict, SecondaryError, "a death that ends the connection is named before the errors that follow from it"},
		{exitReported, SecondaryError, "any other death is heard before them, and so outranks them"},
		{SecondaryError, PeerDeath, "a rank reports its own error before its peer's death"},
		{deathJudged, PeerDeath, "the servers end the job before a rank does"},
		{exitReported + EndingBatch, DeathProof, "survivors hear of a death before they blame the network"},
		{deathJudged, ProgramError, "a death is named before a program error that it caused"},
		{AuditBatch, AuditReport, "a neighbour's history is sent before a rank stops waiting for it"},
		{AuditReport, SecondaryError, "a mismatch of collectives is named before the errors that follow from it"},
		{verdict + Termination, ManagerLoss, "the head names a dead server before its ranks do"},
		{OutputDelivery, SilentRank, "one rank's message arrives before another's exit ends the job"},

		{RanksKilled, Termination, "a server clears its node before the head has it killed"},
		{Termination, SilentDaemon, "a daemon clears its node before the controller gives up on it"},
		{ReportBatch + KilledWindow, ServerClose, "a server that leaves stays for the verdict, and logs it"},
		{ServerClose, HeadClose, "the head waits for the servers' last reports"},
		{verdict + Termination, Orphaned, "a server without slurmstepd stays until the job is ended"},
		{OwnReport, Orphaned, "it also stays to kill its ranks if it has no head"},

		{ExitStatus + ServerClose, stepdHold, "slurmstepd waits for the server to report and leave"},
		{exitReported + KilledWindow, stepdHold, "it also waits for the verdict on a rank whose child holds the connection"},
		{HeadJoin, taskStart, "a task still starts if the head does not answer"},
		{AllLostWindow, taskWait, "the head names dead servers before a task does"},
		{Termination + ownEnd, ManagerLoss, "srun has Slurm kill the ranks before they end themselves"},
		{HeadClose + FaultQuery + Termination + ownEnd + killedEnd, headEnd, "srun waits for the head's verdict to be carried out"},
	} {
		if rule.shorter >= rule.longer {
			t.Errorf("%v must be less than %v, so that %s", rule.shorter, rule.longer, rule.reason)
		}
	}
}

// unordered are the periods that race with no other, and why.
var unordered = map[string]string{
	"SlurmQuery":      "a slow answer only postpones a kill",
	"DefaultKillWait": "it is Slurm's figure",
	"TimeLimitCheck":  "it is Slurm's figure",
	"NearTimeLimit":   "it is compared with the job's time limit, and nobody waits for it",
	"FailedOutput":    "it starts when the job has already failed",
}

func parse(t *testing.T, file string) *ast.File {
	t.Helper()
	parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestEveryPeriodIsInARule(t *testing.T) {
	inRule := map[string]bool{}
	for node := range ast.Preorder(parse(t, "grace_test.go")) {
		if name, ok := node.(*ast.Ident); ok {
			inRule[name.Name] = true
		}
	}
	for node := range ast.Preorder(parse(t, "grace.go")) {
		period, ok := node.(*ast.ValueSpec)
		if !ok {
			continue
		}
		name := period.Names[0].Name
		if _, excepted := unordered[name]; inRule[name] == excepted {
			t.Errorf("%s must be either in a rule of TestOrder or in unordered", name)
		}
	}
}
