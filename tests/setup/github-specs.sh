#!/bin/sh
# Fetches GitHub's official API descriptions, against which the stand-in checks every request and reply.
set -eu
cd "$(dirname "$0")/../.."

openapi=24.0.0
graphql=16.0.0
folder=.cache/github-specs
[ "$(cat "$folder/versions" 2>/dev/null)" = "$openapi $graphql" ] && exit 0

if ! command -v npm >/dev/null; then
    echo "npm is missing, so GitHub's API descriptions are not fetched." >&2
    [ "${CI:-}" != true ]
    exit
fi

rm -rf "$folder"
mkdir -p "$folder"
cd "$folder"
npm pack --silent "@octokit/openapi@$openapi" "@octokit/graphql-schema@$graphql" >/dev/null
tar -xzOf "octokit-openapi-$openapi.tgz" package/generated/api.github.com.json >openapi.json
tar -xzOf "octokit-graphql-schema-$graphql.tgz" package/schema.graphql >schema.graphql
rm ./*.tgz
echo "$openapi $graphql" >versions
