package policy

import (
	"strings"
	"testing"
)

func lines(text string) []string {
	var all []string
	for line := range strings.Lines(strings.TrimSpace(text)) {
		all = append(all, strings.NewReplacer("⏎", "\n", "´", "`", "␍", "\r", "⇥", "\t").Replace(strings.TrimSpace(line)))
	}
	return all
}

func expectScripts(t *testing.T, c *Classifier, want Action, scripts string) {
	t.Helper()
	for _, script := range lines(scripts) {
		if d := c.Decide(bashCall(script)); d.Action != want {
			t.Errorf("%q: want %s, got %s: %s", script, want, d.Action, d.Reason)
		}
	}
}

// In these lists ⏎ is a newline, ␍ a carriage return, ⇥ a tab and ´ a backquote.
const plainPushes = `
git push
git -C . push
env A=1 git push
sh -c 'git push'
git   push origin main
git -c a.b=c --no-pager --git-dir=.git --work-tree . push
/usr/bin/git push
./git push
/usr/lib/git-core/git-push
g"i"t 'pu'sh
\git p\ush
gi\⏎t push
$'\x67it' $'\160ush'
$'git\0x' push
$'\u0067it' push
$"git" push
{git,push}
git {push,origin}
{,} git {,} push
g{i,}t push || git pu{sh,}
true && git push
false || git push &
! git push |& cat
echo $(git push)
echo "´git push´"
echo ´echo \´git push\´´
x=$(git push)
x=(a $(git push))
a[$(git push)]=1
export x=$(git push)
echo ${x:-$(git push)}
echo "${x:-'$(git push)'}"
echo ${x/a/$(git push)} 
echo $((1 + $(git push)))
x='a[$(git push)]'; echo $((x))
[[ 'a[$(git push)]' -eq 1 ]]
printf -v 'a[$(git push)]' x
let 'a[$(git push)]'
declare -a 'x=($(git push))'
[[ -n $(git push) ]]
cat <(git push)
echo > $(git push)
cat <<EOF⏎$(git push)⏎EOF
cat <<<$(git push)
(git push)
{ git push; }
if git push; then :; fi
if false; then :; elif false; then :; else git push; fi
for i in 1; do git push; done
for i in $(git push); do :; done
for ((i=$(git push);0;)); do :; done
until git push; do :; done
case a in a) git push;; esac
case $(git push) in a) ;; esac
f() { git push; }; f
function f { git push; }; f
coproc git push; wait
coproc N { git push; }; wait
trap 'git push' EXIT
trap -- 'git push' EXIT
alias p='git push'
time git push
time -p git push
command time -f %e git push
timeout 5 git push
timeout -s KILL -k1 5s git push
timeout --sig KILL 5 git push
nice -n 5 nohup stdbuf -oL -e 0 git push
nice -5 git push
command -p git push
builtin command git push
exec -a x git push
env -i -u X - A=1 git push
env -S 'git push'
env -S'-u X git' push
env -C . -- git push
echo | xargs git push
echo a | xargs -n 1 -I{} git push {}
sudo -u root -E A=1 git push
doas git push
setsid -w git push
flock lock git push
flock -w 1 lock -c 'git push'
watch -n 1 'git push'
ionice -c 3 git push
taskset -c 0 git push
busybox sh -c 'git push'
su -c 'git push' root
find . -maxdepth 0 -exec git push \;
find . -maxdepth 0 -exec true \; -execdir git push {} +
bash -euo pipefail -c 'git push'
bash -lc -- "git push"
bash --norc -c -x 'git push'
sh -c "sh -c 'git push'"
sh -c "git push $REMOTE"
sh -c 'echo &>/dev/null git push'
bash <<EOF⏎git push⏎EOF
bash <<'EOF'⏎echo $(git push)⏎EOF
bash <<EOF⏎echo \$(git push)⏎EOF
bash <<-A⏎⇥cat <<B⏎⇥B⏎⇥git push⏎A
bash -s <<<'git push'
echo 'git push' | sh
echo git push | env bash -
printf 'git push\n' | sh
cat <<EOF | sh⏎git push⏎EOF
source /dev/stdin <<<'git push'
eval git push
eval -- 'git' "push"
git push $X
X=push; git $X
echo \␍⏎git push
echo a␍#; git push
git push␍⏎
echo a # b \⏎git push
echo "$(echo a # b \⏎git push⏎)"
echo "a #" '#' # \⏎echo ${#x} # \⏎git push
git rebase -x 'git push' main
git submodule foreach git push
uv run git push
PS4='$(git push)'; set -x; :
`

const possiblePushes = `
$CMD push
"$CMD" push
git $X
git "$X"
git pu$X
git $EMPTY push
git -C $DIR status
$(echo git) push
git $(echo push)
git pus?
/usr/bin/gi[t] push
{g..g}it push
git -c alias.p=push p
git -c "$SETTING" p
git config alias.p push
git --unknown value push origin
echo push | xargs git
echo push | xargs -I@ git @
eval "$X"
sh -c "echo $X"
cat script | sh
echo 'git push' | (sh)
exec <<<'git push'; sh
bash <(echo git push)
source <(echo git push)
. /dev/fd/3 3<<<'git push'
bash "$FLAG" 'git push'
timeout $T status
env $VARS true
env -S "$X"
f() { git "$@"; }; f push
set -- git push; "$@"
alias g=git
hash -p /usr/bin/git g; g push
X=log; X=push; git $X
X=log; for i in 1 2; do git $X; X=push; done
X=log; read X <<<push; git $X
X=log; declare $'\x58'=push; git $X
X=log; declare -n R=X; R=push; git $X
false && X=echo; $X git push
X=echo; sh -c '$X git push'
X=gitapush; IFS=a; $X
HOME='git push '; $HOME/x
nproc() { echo push; }; git $(nproc)
echo() { printf 'git pu%s' sh; }; echo ls | sh
shopt -s nullglob; git zz* push
X=push; git {$,}X
x='$(git push)'; echo ${x@P}
find . -maxdepth 0 $ACTION git push \;
git push 'unclosed
git push⏎)
`

func TestEverySpellingOfADeniedCommand(t *testing.T) {
	c := compiled(t, Policy{Default: Allow, Rules: ruleList("deny Bash(git push *)")})
	expectScripts(t, c, Deny, plainPushes)
	expectScripts(t, c, Ask, possiblePushes)
	expectScripts(t, c, Allow, `
		echo "git push"
		echo git push
		echo $X
		git log $X
		git pushy
		git -C push status
		git -C "$DIR" status
		git commit -m 'git push'
		echo '$(git push)'
		cat <<'EOF'⏎$(git push)⏎EOF
		cat <<EOF⏎git push⏎EOF
		true # git push
		command -v git push
		sh -c 'echo "$1"' - 'git push'
		git \{push,x\}
		echo "a # b \⏎" \⏎git push
		X=log; git $X`)
}

func TestNothingAsksWithoutARuleThatCouldApply(t *testing.T) {
	expectScripts(t, compiled(t, Policy{Default: Allow, Rules: ruleList("allow Bash(git push *)")}), Allow, possiblePushes)
}

func TestFlagsBeforeASubcommand(t *testing.T) {
	c := compiled(t, Policy{Default: Allow, Rules: ruleList("deny Bash(npm publish *)", "deny Bash(kubectl delete pod *)", "deny Bash(docker compose down *)",
		"deny Bash(make deploy *)", "deny Bash(cargo publish *)", "deny Bash(tool wipe *)", "deny Bash(pip install *)", "deny Bash(./deploy.sh *)",
		"deny Bash(rm -rf ~)", "deny Bash(rm -rf $HOME)", `deny Bash(rm -rf /\*)`, "deny Bash(psql *DROP TABLE*)", "deny Bash(scripts/*)")})
	expectScripts(t, c, Deny, `
		npm --prefix web -s publish
		npm pub
		kubectl -n prod delete --context=x pod web
		docker -H h compose -f a.yml down
		make -C infra -j 4 V=1 build deploy
		cargo +nightly -q publish
		tool --level=3 wipe all
		tool -v wipe
		python3 -m pip install x
		bash deploy.sh
		cd x && ../deploy.sh
		./scripts/x
		sudo rm -v -rf ~
		rm -rf "$HOME"
		rm -rf /*
		psql -c "DROP TABLE users"`)
	expectScripts(t, c, Ask, `
		tool --level 3 wipe all
		make $TARGET
		psql -c "$QUERY"`)
	expectScripts(t, c, Allow, `
		npm view publish
		make -C deploy build
		tool list wipe
		rm -rf /tmp/x`)
}

func TestWhatAnAllowRuleCovers(t *testing.T) {
	c := compiled(t, Policy{Default: Ask, Rules: ruleList("allow Bash(go test *)", "allow Bash(git status:*)", "allow Bash(cd *)", "allow Bash(find *)", "allow Bash(mktemp)", "allow Bash(npm*)",
		"allow Bash(./scripts/*)", "allow Bash(sudo apt-get *)", "allow Bash(FOO=1 make)", `allow Bash(echo "a b")`, "allow Edit(out/**)", "allow Bash(python -m pytest *)")})
	expectScripts(t, c, Allow, `
		go test
		/usr/bin/go test $PKG
		CGO_ENABLED=0 timeout 60 nice go test ./...
		export CI=1; dir=x; go test "$dir"
		bash -c 'cd x && go test'
		git -C sub --no-pager status
		find . -name '*.go' -exec go test {} +
		f() { go test; }; f
		./scripts/lint --all
		sudo apt-get install jq
		FOO=1 make
		echo 'a b'
		python -m pytest -x
		go test >/dev/null 2>&1 </dev/null
		go test >/tmp/log 2>out/errors
		log=$(mktemp); go test >$log
		cd out && go test >log
		cd /tmp; go test >log`)
	expectScripts(t, c, Ask, `
		go tests
		npm_x=1 curl
		go $X
		./go test
		/tmp/bin/go test
		'go test/../x'
		./scripts/../x
		./timeout 5 go test
		LD_PRELOAD=x.so go test
		env PATH=. go test
		LD_PRELOAD=x.so sh -c 'go test'
		PATH=.; go test
		for PATH in .; do go test; done
		export GOFLAGS=-exec=x; go test
		git -c core.fsmonitor=x status
		go test $(curl x)
		sudo go test
		setsid go test
		sudo apt-get install $(curl x)
		find . -exec rm {} +
		bash script.sh
		bash <script.sh
		false && curl() { go test; }; curl x
		curl() { go test; }; command curl x
		curl() { go test; }; unset -f curl; curl x
		FOO=1 make deploy
		go test >main.go
		go test >&main.go
		go test >out/../main.go
		go test >/tmp/../workspace/main.go
		go test >"$FILE"
		go test <secret
		(cd out); go test >log
		cd out; go test >log
		go test || cd /tmp; go test >log`)
}

func TestFilesThatAScriptNames(t *testing.T) {
	c := compiled(t, Policy{Default: Allow, Rules: ruleList("deny Read(.env)", "deny Edit(/config/**)", "ask Edit(*.lock)", "deny Read(~/.ssh)")})
	expectScripts(t, c, Deny, `
		cat .env
		head -n 5 sub/.env
		grep -A 3 KEY .env
		wc <.env
		echo >.env
		source ./.env
		cat ~/.ssh/id_rsa
		cat "$HOME/.ssh/id_rsa"
		echo >>config/a
		echo >config/$NAME
		cd config && echo >a
		cd sub && echo &>../config/a
		echo | tee /workspace/config/a
		cp a config/a
		sed -i s/a/b/ config/a`)
	expectScripts(t, c, Ask, `
		echo >yarn.lock
		rm Cargo.lock
		echo >"$FILE"
		cd "$DIR" && echo >a`)
	expectScripts(t, c, Allow, `
		echo .env >>.gitignore
		grep -A 3 .env README.md
		grep -r DUMMY --exclude .env .
		cat config/a yarn.lock "$FILE"
		cp config/a b
		cd sub && echo >config/a
		echo >"$NAME.log"`)
}

func TestOrdinaryCommandsDoNotAsk(t *testing.T) {
	c := compiled(t, Policy{Default: Allow, Rules: ruleList("deny Bash(git push *)", "deny Bash(git reset --hard *)", "deny Bash(rm -rf /)", "deny Bash(sudo *)",
		"ask Bash(make deploy *)", "ask Bash(npm publish *)", "ask Bash(kubectl delete *)", "ask Bash(docker push *)", "ask Bash(terraform apply *)",
		"ask Bash(cargo publish *)", "ask Bash(gh pr merge *)", "deny Read(.env)", "deny Read(~/.ssh)", "deny Edit(.git/**)", "ask Edit(*.lock)")})
	expectScripts(t, c, Allow, `
		ls -la
		pwd && ls src/*.go
		cd /workspace && go build ./... && go vet ./...
		CGO_ENABLED=0 GOOS=linux go build -o bin/app ./cmd/app
		go test -run 'TestFoo|TestBar' -count=1 ./... 2>&1 | tail -30
		go test $(go list ./... | grep -v vendor)
		gofmt -l $(git ls-files '*.go')
		$(go env GOPATH)/bin/golangci-lint run
		$HOME/go/bin/staticcheck ./...
		~/.cargo/bin/cargo build --release
		export PATH=$PATH:$HOME/go/bin && go generate ./...
		env PATH=$PATH:/opt/bin go version
		git status --short
		git diff --stat HEAD~3..HEAD
		git log --oneline -n 20 -- "$file"
		git -C "$repo" rev-parse HEAD
		git --no-pager diff $(git merge-base HEAD main)
		git add -A && git commit -m "Fix the push handler"
		git commit -m "$(cat <<'EOF'⏎Don't git push (yet)⏎⏎Uses ´x´.⏎EOF⏎)"
		git checkout -b feature/$(date +%Y%m%d)
		git stash push -m wip && git stash pop
		git reset --soft HEAD~1
		git config user.email a@example.com
		git -c user.name=A -c user.email=a@b commit -m x
		git show HEAD:go.mod | head
		git ls-files -z | xargs -0 wc -l
		for c in $(git rev-list -5 HEAD); do git show --stat $c; done
		cd "$(git rev-parse --show-toplevel)" && make
		make
		make -j$(nproc) test
		make -j $(nproc) all
		make -C build CFLAGS="-O2 $EXTRA" install
		make test 2>&1 | tee /tmp/test.log
		for d in api web; do make -C $d lint; done
		cmake -S . -B build && cmake --build build -j"$(nproc)"
		./configure --prefix=$PWD/out && make
		gcc -Wall -O2 -o app *.c $(pkg-config --libs zlib)
		npm ci && npm run build
		npm test -- --grep "$NAME"
		npm --prefix web install --save-dev typescript
		npx tsc --noEmit
		npx prettier --write "src/**/*.{ts,tsx}"
		NODE_ENV=test node --test test/*.js
		node -e 'console.log(require("./package.json").version)'
		yarn install --frozen-lockfile
		pnpm -r exec eslint .
		python3 -m venv .venv && source .venv/bin/activate && pip install -r requirements.txt
		. "$VENV/bin/activate" && pytest
		"$VENV/bin/python" -m pytest -x -q tests/
		PY=python3; $PY -m unittest discover
		python -c "import sys; print(sys.argv[1:])" $ARGS
		python3 - <<'EOF'⏎import os⏎print(os.environ["HOME"], f"{1}")⏎EOF
		PYTHONPATH=src:$PYTHONPATH pytest -k 'not slow'
		uv run pytest --maxfail=1
		poetry run mypy .
		cargo test --workspace -- --nocapture
		cargo +nightly fmt --check
		RUST_LOG=debug cargo run -- "$INPUT"
		./gradlew test --tests '*Service*'
		mvn -q -DskipTests package
		bundle exec rspec spec/models
		bash scripts/test.sh "$@"
		bash -n install.sh
		bash --version | head -1
		bash -lc 'go version'
		for s in tests/*.sh; do bash "$s"; done
		sh -c 'cd web && npm test'
		grep -rn "TODO" --include='*.go' . | wc -l
		grep -E '^(foo|bar)$' "$f" || true
		rg -n 'git push' -g '!vendor' docs
		find . -name '*.pyc' -delete
		find . -type f -name '*.go' -exec gofmt -l {} +
		find "$dir" -name '*.md' -exec wc -l {} \;
		find . -name node_modules -prune -o -name '*.ts' -print0 | xargs -0 grep -l foo
		find src -name '*.c' -exec sh -c 'cc -c "$1"' _ {} \;
		ls *.txt | xargs -I{} cp {} backup/
		sed -n '10,40p' main.go
		sed -i 's/foo/bar/g' $(grep -rl foo src)
		awk -F, '{s[$1]+=$2} END {for (k in s) print k, s[k]}' data.csv | sort -k2 -nr
		jq -r '.items[] | .name' data.json > names.txt
		cat > notes.md <<'EOF'⏎Run ´git push´ and $(this).⏎EOF
		cat <<EOF > config.json⏎{"home": "$HOME", "when": "$(date)"}⏎EOF
		echo "node_modules" >> .gitignore
		printf '%s\n' "${files[@]}" | sort -u
		diff <(sort a.txt) <(sort b.txt)
		mkdir -p src/{api,db}/testdata && touch src/api/doc.go
		cp main.go{,.bak}
		rm -rf build dist node_modules/.cache
		rm -f *.o
		tmp=$(mktemp -d); trap 'rm -rf "$tmp"/work' EXIT; go build -o "$tmp/app" . > "$tmp/log"
		for f in *.csv; do sort "$f" > "${f%.csv}.sorted"; done
		while IFS= read -r line; do echo "$line"; done < list.txt
		while read -r f; do wc -l < "$f"; done < <(git ls-files)
		if [ -f go.mod ]; then go test ./...; else npm test; fi
		[[ $x =~ ^[0-9]+$ ]] && echo $((x * 2))
		case "$(uname -s)" in Linux*) echo l;; *) echo o;; esac
		for i in {1..5}; do curl -sf localhost:8080/health && break; sleep $i; done
		set -euo pipefail; n=0; ((n++)) || true
		log() { echo "[$(date +%T)] $*" >&2; }; log start
		timeout 30 ./server > /tmp/server.log 2>&1 &
		nohup npm start >/dev/null 2>&1 & echo $! > /tmp/pid
		kill $(cat /tmp/pid) 2>/dev/null; wait
		time go test -bench=. -benchmem
		command -v jq >/dev/null || echo missing
		env | sort | grep -i proxy
		tar -czf out/site.tgz -C public .
		docker build -t "app:$TAG" . && docker run --rm -v "$PWD:/src" "app:$TAG"
		kubectl -n "$NS" get pods -o wide
		terraform -chdir=infra plan -out=tfplan
		gh pr view "$N" --json title
		sqlite3 app.db "select count(*) from users where name like '%a%'"
		cd web; npm run lint > lint.txt; cd ..`)
}
