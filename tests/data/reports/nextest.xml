<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="1" failures="0" errors="0" uuid="f8a863f6-47de-4f3a-a06d-55760f8ef142" timestamp="2026-12-30T02:57:33.354+00:00" time="0.023">
    <testsuite name="shop::queue" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="drains" classname="shop::queue" timestamp="2026-12-30T02:57:33.367+00:00" time="0.009">
            <flakyFailure timestamp="2026-12-30T02:57:33.354+00:00" time="0.010" message="thread &apos;drains&apos; (24091) panicked at tests/queue.rs:1:64" type="test failure with exit code 101">thread &apos;drains&apos; (24091) panicked at tests/queue.rs:1:64:
too early
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
                <system-out>
running 1 test
test drains ... FAILED

failures:

failures:
    drains

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s

</system-out>
                <system-err>
thread &apos;drains&apos; (24091) panicked at tests/queue.rs:1:64:
too early
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
            </flakyFailure>
        </testcase>
    </testsuite>
</testsuites>
