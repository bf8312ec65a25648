<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="6" failures="2" errors="0" time="0.032520309">
    <testsuite name="a.test.js" timestamp="2026-12-30T02:56:53.358Z" hostname="ci" tests="6" failures="2" errors="0" skipped="1" time="0.032520309">
        <testcase classname="a.test.js" name="paint &gt; plain" time="0.000930058">
        </testcase>
        <testcase classname="a.test.js" name="paint &gt; red" time="0.004719072">
            <failure message="[31mbad[39m  ]]&gt; " type="Error">
Error: bad  ]]&gt; 
 ❯ a.test.js:1:74
            </failure>
        </testcase>
        <testcase classname="a.test.js" name="paint &gt; later" time="0">
            <skipped/>
        </testcase>
        <testcase classname="a.test.js" name="hooked &gt; fine" time="0.000296132">
        </testcase>
        <testcase classname="a.test.js" name="leaks" time="0.023734998">
        </testcase>
        <testcase classname="a.test.js" name="hooked" time="0.001058069">
            <failure message="hook" type="Error">
Error: hook
 ❯ a.test.js:2:73
            </failure>
        </testcase>
    </testsuite>
</testsuites>
