package integration

import (
	"flag"
	"fmt"
	"slices"
	"strings"
)

// A suite is the tests that one target of the Makefile runs. Every test is in exactly one.
type suite string

const (
	// quickSuite has every test that is in no other suite. It needs only what a package manager has.
	quickSuite   suite = "quick"
	slowSuite    suite = "slow"
	mysqlSuite   suite = "mysql"
	consoleSuite suite = "console"
	interopSuite suite = "interop"
	hbaseSuite   suite = "hbase"
)

var allSuites = []suite{quickSuite, slowSuite, mysqlSuite, consoleSuite, interopSuite, hbaseSuite}

// suiteByPrefix is for the tests behind build tags, and those that start MySQL 5.5, which needs Maven.
var suiteByPrefix = map[string]suite{
	"TestMySQL55": mysqlSuite,
	"TestConsole": consoleSuite,
	"TestInterop": interopSuite,
	"TestHBase":   hbaseSuite,
}

// mysqlTests start one version of MySQL, or do not apply to MariaDB. Debian has only MariaDB.
var mysqlTests = []string{
	"TestAFailedHandshakeIsNamedAndNeverFallsBack",
	"TestAServerWithOnlyRSAKeyExchangeIsEncryptedByDefault",
	"TestAServerWithoutTLSIsFollowedUnlessTLSIsDemanded",
	"TestATableOfNothingButAGeneratedKey",
	"TestCompareBesideAReplicaWithoutGTIDs",
	"TestFailoverWithoutGTIDsStops",
	"TestNearestFormBetweenVersions",
	"TestReadOnlyNeedsGTIDs",
	"TestTLSCoversEveryConnection",
}

// slowTests take longest. TestChaos and TestHardCases are slow too, but they cover too much to be left out.
var slowTests = []string{
	"TestACutoverLiftsItsFenceWhileTheTargetAndTheStateAreDown",
	"TestAFrozenProcessCannotHarmItsSuccessorsCutover",
	"TestAMergeTableInATwoWayPair",
	"TestAMergeTableIsResyncedUnderWritesToItsPart",
	"TestAPartOfASchemaMovesAndBothPartsKeepWorking",
	"TestAPipelineThatDoesNotFollowServesAReplica",
	"TestATransactionThatIsCutHalfwayArrivesWhole",
	"TestATwoWayPairEndsEqualThroughKillsAndFallsSilent",
	"TestAWholeSchemaMovesUnderAnotherNameAndKeepsWorking",
	"TestAlertsAreSentOnceAndResolved",
	"TestAnAlertComesBeforeThePositionIsPurged",
	"TestAnIdleSourceStaysConnected",
	"TestAnyReplicaAnswersTheWholeAPI",
	"TestCompareBesideAReplicaThatLags",
	"TestCompareBesideAToolThatShowsNoPosition",
	"TestCompareOfManyWideDifferencesTakesBoundedMemory",
	"TestCompareUnderSysbenchBesideAReplicaFiveSecondsBehind",
	"TestCutoverFencesSeveralSourcesTogetherOrNotAtAll",
	"TestCutoverGivesWayToWhatIsInTheWay",
	"TestCutoverNoticesWhatChangesAfterTheVerification",
	"TestCutoverTellsOfATableThatIsCreatedBehindTheFence",
	"TestCutoversUnderKillsLoseNoWrite",
	"TestDDLRunsOnceUnderRandomKills",
	"TestFiftyVerificationsUnderHeavyWritesReportNothing",
	"TestHugeBacklogOfMegabyteRows",
	"TestHugeBinlogFilePast4GiB",
	"TestHugeRequestOfAMillionKeys",
	"TestHugeTransactionOf800MB",
	"TestHugeUpdateOfFiveMillionRows",
	"TestKeysOfMixedDirectionsAreReadAboutAsOftenAsOthers",
	"TestLockWaitShowsInStatus",
	"TestMergedShardsAreBackfilledUnderAWriterAtFullSpeedAndAKill",
	"TestNoRowIsWrittenOnlyBecauseBothSidesAreQuiet",
	"TestOSCByPerconaToolkitUnderWrites",
	"TestReplicasTakeOverUnderLoad",
	"TestSettingsThatAreNotACutoversOwnCopyNothing",
	"TestShardDDLOneByOne",
	"TestShardsMergeUnderWritesAndKills",
	"TestSpotChecksAreQuietUnderWritesAndThenFallSilent",
	"TestSpotChecksFindHazardsWhoseGuardsAreOff",
	"TestWideRowsTakeBoundedMemory",
}

// from55Tests are those whose own SQL suits MySQL 5.5 as the source. They are in their suites too.
var from55Tests = []string{
	"TestABackfillLeavesNoBufferRowWhereIDsGoInSteps",
	"TestABackfillTakesNoRowLocks",
	"TestADryRunsSQLRunsAsItIs",
	"TestAJobIsPausedResumedRepacedAndSurvivesAKill",
	"TestAJobKeepsItsClockAndAnOlderOneStaysInUTC",
	"TestAKeyFileSendsItsGoodKeysAndListsTheBad",
	"TestAKeylessTableIsBackfilledAndMendedUnderWritesAndKills",
	"TestAKeyThatMovesBehindABackfillArrives",
	"TestAKeyThatTwoShardsHoldIsReported",
	"TestARequestOutlivesATableThatChanges",
	"TestAnEmptiedSourceCannotWipeTheTarget",
	"TestAnIDThatIsUsedAgainNeverShowsTheEarlierOutcome",
	"TestAnIndexSelectsTheSameTimesAsTheServer",
	"TestBadRequestsAreRecordedOnceAndTheRestFlow",
	"TestCascadeUnderABackfillOfTheChildren",
	"TestDDLRenamesAcrossThePipelinesEdge",
	"TestDifferencesCannotCancelOrHide",
	"TestDifferential",
	"TestDoctorSaysHowLongAnOutageMayLast",
	"TestDoctorsGrantsAreEnough",
	"TestHardCases",
	"TestHardCasesWithoutKeys",
	"TestLabelsThatCannotBeReadStopTheStream",
	"TestLabelsThatWereStoredWronglyArePutRight",
	"TestLoggedSchemaChangesRaiseNoAlarm",
	"TestLookUpsUseTheKeysIndex",
	"TestOSCGhostsSwapActsAsTheAlter",
	"TestOldEventsAreDecodedByTheirOwnDefinition",
	"TestOneMistakeInManyRowsMakesFewReceipts",
	"TestOnlyAResetOfTheBinlogStopsTheStream",
	"TestOrdersMakeJobsAndSayHowTheyEnded",
	"TestOttersSchemaIsUsedAsItIs",
	"TestReceiptsExpireAndThoseOfIDsYetToComeGoAtTheStart",
	"TestReceiptsTellEachOutcomeAndThenTheSourceIsSilent",
	"TestReconnectsAndResumes",
	"TestRecoverFromPurgedBinlogs",
	"TestRequestsForChosenKeys",
	"TestRowsTypedByHandArePurgedOnlyUnderARetention",
	"TestShardDDLFarBehind",
	"TestStart",
	"TestStatementsThatMayReachACopiedTableAreResynced",
	"TestTablesFromOutsideAreKnownFromBehind",
	"TestTablesThatCannotBeKnownAreResynced",
	"TestTheThreeTypes",
	"TestTypedKeysNameStoredOnes",
	"TestUnloggedSchemaChangesAreAdopted",
	"TestVerifyOnlyChosenKeys",
	"TestWhereAndWrongSelections",
	"TestWhereCountsARowThatMatchesOnEitherSide",
	"TestWhereIsExactWhenTheClocksGoBack",
	"TestWhereReadsOnlyWhatAnIndexFinds",
}

var from55 = flag.Bool("from55", false, "run only the tests that suit MySQL 5.5 as the source")

func selected(test string) bool {
	suits55 := slices.Contains(from55Tests, test) || strings.HasPrefix(test, "TestMySQL55")
	return suiteOf(test).selected() && (suits55 || !*from55)
}

func suiteOf(test string) suite {
	for prefix, s := range suiteByPrefix {
		if strings.HasPrefix(test, prefix) {
			return s
		}
	}
	switch {
	case slices.Contains(mysqlTests, test):
		return mysqlSuite
	case slices.Contains(slowTests, test):
		return slowSuite
	default:
		return quickSuite
	}
}

// checkLists fails if a test was renamed and its list was not.
func checkLists(tests []string) error {
	for _, listed := range slices.Concat(mysqlTests, slowTests, from55Tests) {
		if !slices.Contains(tests, listed) {
			return fmt.Errorf("suites_test.go lists %s, and there is no such test", listed)
		}
	}
	return nil
}

var onlySuites, skippedSuites []suite

func init() {
	flag.Func("suites", "run only these suites, separated by commas", appendSuites(&onlySuites))
	flag.Func("skip-suites", "run all but these suites, separated by commas", appendSuites(&skippedSuites))
}

func appendSuites(to *[]suite) func(string) error {
	return func(names string) error {
		for name := range strings.SplitSeq(names, ",") {
			if !slices.Contains(allSuites, suite(name)) {
				return fmt.Errorf("the suites are %s", allSuites)
			}
			*to = append(*to, suite(name))
		}
		return nil
	}
}

func (s suite) selected() bool {
	included := len(onlySuites) == 0 || slices.Contains(onlySuites, s)
	return included && !slices.Contains(skippedSuites, s)
}
