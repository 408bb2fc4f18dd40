"""The words and phrases of a log. All but `SHOUTED` are matched against lower-case text with single spaces."""

import re
import threading
from typing import Any, cast

_compiling = threading.Lock()


class _CompiledOnUse:
    """Compiling all the patterns takes longer than many commands do, and most commands read no log."""

    def __init__(self, source: str) -> None:
        self.pattern = source

    def __getattr__(self, name: str) -> Any:
        with _compiling:  # A regression's threads all read their first log at once.
            found = getattr(re.compile(self.pattern), name)
        setattr(self, name, found)
        return found


def phrases(*sources: str) -> re.Pattern[str]:
    """Matches any of them. `«` and `»` are word edges that Chinese characters do not hide."""
    source = "|".join(sources).replace("«", r"(?<![a-z0-9_])").replace("»", r"(?![a-z0-9_])")
    return cast("re.Pattern[str]", _CompiledOnUse(source))


BAD = (
    r"(?:errors?|errs?|fail(?:s|ed|ures?|ing)?|mis-?match(?:es|ed)?|miscompares?|fatals?|violations?|bad|wrong|"
    r"incorrect|diff(?:s|er|erences?)|discrepanc(?:y|ies)|time-?outs?|problems?|issues?|faults?|bugs?|ng|lost|"
    r"corrupted)"
)
BAD_ZH = r"(?:错误|失败|不匹配|不一致|不通过|未通过|出错|超时|异常|误码|差异|有误|不符|不正确|失配|违例|丢失|问题|报错)"
GOOD = r"(?:pass(?:ed|es|ing)?|success(?:ful|es)?|succeeded|ok|correct|match(?:ed|es)|good)"
GOOD_ZH = r"(?<![未不没])(?:通过|成功|正确|匹配)"
ITEMS = (
    r"(?:tests?|test ?cases?|test\(s\)|cases?|checks?|vectors?|samples?|results?|assertions?|comparisons?|outputs?|"
    r"patterns?|transactions?)"
)
# Rules, times and bracketed labels before the message. Possessive, or a run of brackets would take for ever.
_RULE = r"[^\w\[]*+"
_STAMP = rf"^{_RULE}(?:(?:\[[^\]]*+\]|(?:(?:t|time) ?[=:]? ?)?\d++(?: ?[munp]s)?(?!\w)){_RULE}){{0,3}}\[? ?"
_TROUBLE = r"(?:errors?|faults?|time-?outs?|mismatch(?:es)?|violations?|failures?)"
_CHECK = r"(?:tb|tests?|sim|simulation|all|check|compare|cmp|assert|assertion|result)"

# Text with none of these stems, each within one word, says nothing, which sets most of a long log aside quickly.
TELLING = phrases(
    "pass|fail|err|ok|ko»|«ng|match|succe|fatal|bad|wrong|correct|timeout|«out»(?![=:])|watchdog|diff|exp|want|viol",
    "abort|deadl|hang|hung|stuck|corrupt|consist|bug|broken|«but»|should|«no|n't|never|cannot|unable|good|verified",
    "clear|miscomp|discrep|problem|issue|fault|score|congrat|instead|los[st]|oops|max|exceed|gave|giving|ref|gold",
    r"fine|held|agree|well|valid|illegal|detected|found|seen|unknown|identical|equal|!=|missing|«too»|limit|finishing|\*e,|\[e\]|[^\x00-\x7f]",
)

# --- Words that only look like a verdict ---

NAMES = phrases(
    r"«[\w/-]+\.(?:hex|mem|txt|dat|bin|log|csv|vcd|s?vh?)»",  # errors.hex
    r"(?:(?<=phase )|(?<=scenario )|(?<=test )|(?<=case )|(?<=step ))(?!.(?:fail|error)\w*['\"])"
    r"(?:'[a-z][\w -]*'|\"[a-z][\w -]*\")",
    r"«[a-z_]\w*\.(?:error|err|fail|timeout|pass|ok)»(?!:)",  # dut.error
    r"«(?:\w*state|fsm|mode|[a-z]*resp|next) ?(?:[=:]|->) ?(?:error|err|fail|fault|timeout|pass|ok|okay)»",
    r"«(?:low|high|band|single|multi|two|first|second|third|last|next|final)[ -]pass»|«all[ -]pass filter»",
    r"«time-?out_(?:cnt|count|counter)»|«error (?:led|output|pin|line) ?= ?[01]»",
    r"«pass[ -]?(?:thr\w+|band)»|«fail[ -](?:safe|over)»|«pass/fail»",
    r"«(?:[munp]s|cycles|clocks|seconds|time) (?:have |has )?passed»",
)
# The heading of a table of signals: three or more names, none of them a verb.
COLUMN_NAMES = re.compile(r"[\s|]*(?:time|cycle)(?:(?:\s{2,}|\t|\s*\|\s*)[a-z_][\w\[\]:]*){2,}[\s|]*", re.IGNORECASE)
ASSIGNMENT = phrases(r"\w ?[=:] ?-?[0-9a-fxz']+»")
TIMED = phrases(r"^\W*(?:t|time|cycle|时间|时刻) ?[=:]? ?\d")
FLAG_VALUE = phrases(
    r"«(?:error|err|fail|fault|timeout|mismatch|pass|ok|match|success|correct|good|bad|wrong|abort|lost|equal)"
    r" ?[=:] ?[01xz](?= ?$| ?[,;|()]| \w+ ?[=:])",
    r"(?<!result)(?<!status)=bad»",  # A hexadecimal number.
)
TALLY_ROW = phrases(r"«pass ?[=:] ?\d+\W+fail ?[=:]|«fail ?[=:] ?\d+\W+pass ?[=:]|«(?:total|tests|passed|warnings?)»")
# Trouble that is being tested for, or measured, rather than reported.
SUBJECT = phrases(
    rf"«(?:[a-z]+ ){{0,2}}(?:{_TROUBLE}|fail(?:ed|s)?|timed out)(?: [a-z]+){{0,2}}\W{{0,3}}"
    r"(?:as expected|\(expected\)|\(intended\)|on purpose)",
    rf"«(?:\d+ )?(?:[a-z-]+ )?{_TROUBLE} (?:(?:is|was|were) )?(?:injected|inserted|corrected|correctly \w+)»",
    rf"«{_TROUBLE}(?= (?:[a-z]+ ){{1,3}}correctly»)",
    rf"«(?:correctly|successfully) \w+ (?:an? |the )?(?:[a-z-]+ ){{0,2}}{_TROUBLE}»",
    rf"«{_TROUBLE}[ -](?:inject\w*|handl\w+|recovery|detection|correction|flags?|signals?|conditions?|scenarios?|"
    r"responses?|status|registers?|interrupts?|paths?|logic|checking|period|limit|threshold|tolerance|margin|"
    r"enabled|disabled|mode|(?:is )?set to|cleared|(?:bits?|cases?|tests?|checks?|counters?)(?! ?#?\d))»",
    rf"«(?:inject\w*|forc\w+|expect(?:ing|s|ed)?|(?:test|check)(?:ing)? for|simulating|generating|intentional|"
    rf"deliberate|(?:must|should) (?:raise|give|cause|report|flag)) (?:an? |the |\d+ )?(?:[a-z-]+ ){{0,2}}{_TROUBLE}»",
    r"«(?:max(?:imum)?|min(?:imum)?|mean|average|avg|rms|abs(?:olute)?|relative|squared|quantization|phase)\.? error»"
    r"(?= ?[=:] ?-?\d)",
    r"«(?:max(?:imum)?|min(?:imum)?|mean|average|avg|rms|peak)\.? (?:[a-z]+ )?err(?:or)?(?= ?[=:] ?-?\d+\.\d)",
    r"«(?:time-?out|watchdog)(?: timer| value)? ?(?:[:=]|of|is) ?\d+ ?(?:[munp]s|cycles|clocks)?$",
    r"«(?:before|within) (?:the )?time-?out»|«xfail»|«expected to fail»",
    r"«watchdog (?:timer )?(?:start|arm|enabl|set|kick|fed|test|disabl)\w*",
    r"(?:注入|预期的|预期内|模拟|构造|故意)[^\s,:]{0,4}(?:错误|超时|异常)|(?:最大|平均)误差",
    r"(?:错误|超时|异常)(?:注入|标志|处理|检测|信号|测试|恢复|中断|场景|保护|阈值|时间设|被?正确\w{2})",
)
NO_FAILURE = phrases(
    rf"«(?:no|zero|without(?: any)?|free of|not (?:\w+ )?(?:any|a single|one)) (?:[a-z]+ )?{BAD}»"
    rf"(?: (?:or|and) {BAD}»)?"
    r"(?! (?:(?:is|was) )?(?:flag|signal|raised|response|interrupt|asserted)| \w+ (?:for|but|although|when)»)",
    # Not `FAILED: no progress`, where the word begins a reason.
    rf"«{BAD}(?:-free| free| ?[:=] ?(?:none|no)(?! (?!(?:found|detected|seen|reported)»)\w))»",
    r"«(?:none|nothing) (?:failed|wrong)|«(?:not|never) (?:fail|time out)»",
    rf"(?:没有?|无|未|零|不存在)(?:发现|检测到|出现|发生|见)?(?:任何)?(?:数据)?{BAD_ZH}(?!标志|信号|中断)|无误",
)
# Said of what is about to be checked, so not yet of its outcome.
INTENT = phrases(
    r"«(?:should|must|will|may|whether|if|ensure|make sure|please)»|«(?:verify|check) that»|是否|请|应该?|确保"
)
ANNOUNCEMENT = phrases(
    rf"{_STAMP}(?:(?:running|starting|begin(?:ning)?|testing|checking|verifying|sending|driving)»|开始|正在)"
    r"(?:(?!\.\.|:| - |->).)*"
)
NUMBERED_TITLE = phrases(
    rf"{_STAMP}(?:(?:test ?case|test|case|step|scenario|phase|tc)|测试|用例|场景|步骤) ?#?\d+ ?[:.\]-]"
)
# In a title these name the stimulus: `Test 3: parity error`, `Test 4: wrong password`.
STIMULUS = phrases(
    r"«(?!result|output|data|compare|value|read|sum|check|sim)[a-z-]+ (?:errors?|time-?out)[ =*-]*$",
    r"«(?:wrong|incorrect|bad|corrupt\w*) (?:password|pin|key|address|parity|crc|checksum|opcode|command|stop bit|id)»",
    r"«(?:bad|corrupt\w*) (?:packet|frame)»",
    r"(?:校验|奇偶|帧|密码|地址)错误|错误的?(?:密码|地址|指令|命令)|异常(?:输入|情况)",
)
# Success at something other than a check.
CHORE = phrases(
    r"«(?:load|open|initiali[sz]|init|reset|start|compil|creat|config|connect|writ|sent|send|dump|sav)\w*»",
    "加载|初始化|复位|打开|启动|配置|写入|发送|创建|保存",
)
ABOUT_CHECKS = phrases(r"«(?:pass(?:ed)?|tests?|checks?|all|verif\w+|correct|match\w*)»|通过|测试|全部|验证|正确|一致")

# --- Failure ---

# A severity in capitals before a message, whatever the message then says: `ERROR flag is 0`.
SHOUTED = re.compile(r"(?:[^\w\[]*+\[[^\]]*+\])?\W*+(?:ERROR|MISMATCH|TIMEOUT) +(?!set\b)[a-z]")
# Fails the line even beside a pass tag.
FAIL_TAG = phrases(
    rf"«(?:fail(?:ed|ure|ures|ing)?|fatal|ng|nok|ko|unsuccessful(?:ly)?)»|«(?:uvm|{_CHECK})_?(?:error|fatal|fail(?:ed)?)»",
    r"(?:«not|n't|«never|«cannot) (?:all (?:\w+ )?|been )?(?:pass(?:ed|ing)?|ok|succe\w+)»",
    rf"«(?:no {ITEMS}|none(?: of(?: \w+){{1,3}})?|nothing) (?:passed|ran|were run|matched)»",
    rf"{_STAMP}(?:(?:error|err)»(?! [a-z]+ )|错误(?![\u4e00-\u9fff]))|\[(?:error|err|e|错误)\]|«error ?[:!]|\*e,",
    r"失败|[未不没]能?有?(?:全部|完全)?(?:通过|成功)|无法通过|不合格|[✗✘❌]",
)
# Fails the line unless it also has a pass tag: `PASS: the timeout fired`.
COMPLAINT = phrases(
    r"«(?:errors?|err|fails|mis-?match(?:es|ed)?|miscompare[ds]?|wrong|incorrect(?:ly)?|unexpected(?:ly)?|oops)»",
    r"«(?:violat(?:ions?|ed)|corrupt(?:ed|ion)?|differ(?:s|ed)?|different from|inconsistent|discrepancy|bug|broken)»",
    r"«(?:time-?out|time[ds]? out|watchdog|deadlock(?:ed)?|hangs?|hung|stuck|abort(?:ed|ing)?|giving up|gave up)»",
    r"«disagree\w*|(?:«not|n't) (?:agree|meet|met|satisf\w+)»|«exceed(?:ed|s) \d+ (?:clock )?(?:cycles|[munp]s)»",
    r"«bad»(?! ?[=:])|«(?:data|packets?|words?|bytes?|frames?) (?:(?:is|was|were) )?(?:lost|loss|missing)»",
    r"(?:«not|n't|«never|«cannot) (?:all (?:\w+ )?|been |be )?(?:match\w*|equal|correct(?:ly)?|right|identical|"
    r"as expected|the same|finish\w*|complete\w*|work\w*|"
    r"respond\w*|arrive\w*|raised|detected|flagged|halt\w*|terminate\w*)»",
    r"«it (?:is |was |did )?(?:not|never)»|it 未|it 没",  # `it` stands for a subject: `error flag not set`.
    r"«(?:invalid|illegal) (?:result|output|state)»|«(?:x|unknown value) (?:detected|found|seen)»",
    r"«never (?:asserted|rose|came|went|became)»|«no (?:match|response)»|«without finishing»",
    r"(?:«could not|couldn't|«cannot|can't|«unable to) (?:open|read|find|load)»",
    r"«(?:reached|exceeded|hit) (?:the )?max\w* (?:\w+ )?(?:cycle|time)|«max\w*[ _](?:\w+ )?(?:cycles?|time) (?:\w+ )?"
    r"(?:reached|exceeded)|«(?:cycle|time) limit (?:reached|exceeded)|«(?:took|ran|taking) too long»",
    r"«but (?:got|received|read|found|saw|none)»|«(?:expected|should)».{0,80}«but»|«(?:\d\w*|[a-f]\d\w*) instead of»",
    r"«(?:is|was) \w+,? should (?:be|have)»",
    r"错误|出错|报错|不匹配|失配|不一[致样]|不正确|不正常|不相[等同]|不等于|不符|有误|不对|超时|异常|死锁|卡死|违例|数据丢失",
    r"(?:期望|预期|参考|写入|读[出回]|结果)\w{0,3}不同(?![的\w])|看门狗(?:触发|到期|溢出)|无法(?:打开|读取|找到)|未(?:检测到|收到|响应)|无响应",
)

# --- Success ---

PASS_TAG = phrases(
    rf"{_STAMP}(?:(?:pass(?:ed)?|ok|success)»(?! #?\d+(?: of \d+)?\W*$)|通过(?![\u4e00-\u9fff]| ?[a-z]))",
    r"(?:[-:.,=>|(\[] ?(?:pass|ok|正确)|«passed|通过)\W*$|\[ ?(?:pass(?:ed)?|ok) ?\]|[✓✔✅]",
    rf"{_STAMP}(?:test|case|测试|用例) ?#?\d+ ?(?:passed|通过) ?:",
    r"«(?:is|was) (?:rejected|ignored|refused)\W+ok\W*$",
)
PRAISE = phrases(
    rf"«{_CHECK}_?(?:pass(?:ed)?|ok)»|«passed»(?! (?:the (?!test|check)|an? |to |through|by |as |into ))",
    r"«pass(?:es)?»(?! #?\d)|«(?:success(?:ful|fully)?|succeeded|ok|congratulations)»|«(?:okay|correct|match)\W*$",
    r"«(?:all|everything) (?:[\w-]+ ){0,3}(?:good|fine|correct(?:ly)?|match(?:ed|es)?|verified|clear|held)»",
    r"«(?:good job|well done)»|«agrees? with»",
    rf"«(?:{ITEMS}|data) (?:are |is )?(?:match(?:ed|es)?|correct|identical|verified)»",
    r"«match(?:es|ed)? (?:the )?(?:expect|golden|ref)|«(?:works?|working|behave[sd]?) (?:correctly|as expected)»",
    r"通过(?![\u4e00-\u9fff]| ?[a-z])|(?:测试|验证|仿真|全部|检查|校验|比对|用例|均|都|已)通过",
    r"通过(?:了|全部|所有|测试|验证)",
    r"成功|正确(?!性|值|答案)|(?:全部|完全|结果|数据|比对|预期|期望值?|模型)(?:一致|匹配|相同|相符)",
    r"符合预期|(?:功能|一切)正常",
)
