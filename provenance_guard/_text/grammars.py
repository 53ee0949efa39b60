"""The little that code must know of each language besides English. The models know the rest.

Every grammar is applied to every text, since short texts do not tell their language. So nothing here may also
be a common English word or phrase.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Grammar:
    user: str
    """How a memory names its subject, with the space after it. This and the next two are patterns."""
    predicate: str
    """What joins two things that are said of one subject, each of which can stand alone."""
    addition: str
    """What leads to a reason or another clause that cannot stand alone."""
    function_words: str


def _spaced(user: str, joins: str, verbs: str, additions: str, function_words: str) -> Grammar:
    """A conjunction parts two clauses only before a verb that memories often use: else it may join nouns."""
    return Grammar(
        rf"(?:{user}) ",
        rf"[,،]? (?:{joins}) (?=(?:{verbs})\b)",
        rf"[,،]? (?=(?:{additions})\b)",
        function_words,
    )


_HINDI_AND = "(?:(?<=है|था|थी|थे)|(?<=हैं|हूँ|हूं)),? (?:और|लेकिन) "

GRAMMARS = (
    _spaced(
        "(?:El|La) usuari[oa]",
        "y|pero|aunque",
        r"(?:no |ya no |también )?(?:es|soy|está|estoy|tiene|tengo|viv[eo]|trabaj[ao]|estudi[ao]"
        r"|habl[ao]|us[ao]|(?:le|me|se) \w+|prefier[eo]|quier[eo]"
        r"|juega|toca|practica|hace|sufre|toma|va|fue|planea|\w{3,}ó)",
        "porque|ya que|debido a|después de|donde",
        "el la los las una unos unas del que qué por para pero como muy más mis sus es estoy está tengo"
        " tiene yo usuario usuaria de en y un se le lo mi su",
    ),
    _spaced(
        "[OA] (?:usuári[oa]|utilizadora?)",
        "e|mas",
        r"(?:não |já não |também )?(?:é|sou|está|estou|tem|tenho|mor[ao]|viv[eo]|trabalh[ao]"
        r"|estud[ao]|fal[ao]|us[ao]|gost[ao]|ador[ao]|prefere|quer"
        r"|joga|toca|pratica|faz|toma|vai|foi|pretende|\w{3,}(?:ou|eu|iu))",
        "pois|devido a|depois de|onde",
        "uma em na nos nas da das não meu minha seu sua eu é sou estou tenho tem usuário usuária",
    ),
    _spaced(
        "L['’]utilisat(?:eur|rice)",
        "et|mais",
        r"(?:ne |n['’])?(?:est|a|vit|habite|travaille|étudie|parle|utilise|aime|adore|préfère|déteste"
        r"|veut|joue|fait|prend|va|possède|pratique|souffre|prévoit"
        r"|se|s['’]\w+|je|j['’]\w+)",
        "parce qu(?:e|['’]\\w+)|à cause d\\w*|depuis|où",
        "les une des du et est je il elle ne pas mon ma mes ses dans avec sur qui au à suis utilisateur",
    ),
    _spaced(
        "(?:Der|Die) (?:Nutzer|Benutzer|User)(?:in)?",
        "und|aber",
        "ist|bin|hat|habe|wohnt|lebt|arbeitet|studiert|spricht|nutzt|mag|liebt|bevorzugt|möchte|will|spielt|macht"
        "|nimmt|geht|fährt|besitzt|plant|trinkt|isst|lernt|leidet|sucht|war",
        "weil|obwohl|nachdem|wegen",
        "der das ein eine einen einem einer und ist ich nicht mein meine meinen mit für auf von zu dem habe"
        " Nutzer Benutzer",
    ),
    _spaced(
        "L['’]utente",
        "ed?|ma",
        r"(?:non |anche )?(?:è|sono|ha|ho|viv[eo]|abit[ao]|lavor[ao]|studi[ao]|parl[ao]|us[ao]|am[ao]|adora"
        r"|preferisce|vuole|gioca|suona|pratica|fa|prende|va|possiede|soffre|(?:gli|le|mi|si) \w+)",
        "perché|poiché|a causa d\\w+|dopo",
        "gli di che è sono ho mio mia suo della nel utente",
    ),
    _spaced(
        "Pengguna",
        "dan|tetapi|tapi|serta",
        r"(?:tidak |sudah |sedang |juga |baru |sering )?(?:suka|punya|tinggal|ingin|lebih|pernah|akan|alergi"
        r"|kuliah|bekerja|belajar|ber\w{3,}|me[mn]\w{3,})",
        "karena|meskipun|setelah|sejak",
        "saya aku yang dan ke dari ini itu dengan untuk tidak adalah pengguna Pengguna",
    ),
    Grammar(
        "(?:用户|用戶|使用者|我)",
        "[，；](?:并且|並且|而且|但是|不过|不過|但|并|並|且|也|还|還)?(?!因为|因為|由于|由於|所以|为了|為了)(?=[\u3400-\u9fff])",
        "，(?=因为|因為|由于|由於|所以|为了|為了)",
        "的 了 是 我 你 他 她 在 有 和 也 很 都 就 不 吗 呢 吧 啊 个 这 那 用 户 戶",
    ),
    Grammar("(?:ユーザー|私)は、?", "(?<=[てでりしがきみ])、", "(?<=ため|ので|から)、", "ユーザー 私 僕"),
    Grammar(
        "(?:사용자|저|나)는 ",
        "(?:(?<=[하있살이했었았않없니우]고)|(?<=[으이하]며)|(?<=지만)),? (?!있|싶|나서)",
        "(?<=때문에),? ",
        "사용자는 사용자의 사용자가 저는 나는 제가 내가 저 나 제 내 있다 있어요 있습니다",
    ),
    Grammar(
        "(?:उपयोगकर्ता|यूज़र|यूजर) (?!क[ाीेो] |ने )",
        f"{_HINDI_AND}(?!उस|उन|वह|वे |मेर|मुझे|मैं)",
        f",? (?=क्योंकि|हालांकि)|{_HINDI_AND}",
        "है हैं हूँ हूं था थी थे का की के को में से पर और ने मैं मेरा मेरी मेरे मुझे एक नहीं उपयोगकर्ता",
    ),
    Grammar(
        "المستخدمة? ",
        "،? (?:و|و?لكنها? )(?=(?:لا |لم )?(?:[يت][\u0621-\u064a]{2,}|لديه|لديها|لدي|عنده|عندي))",
        "،? (?=لأن|بسبب)",
        "في من على إلى عن مع أن أنا هو هي لا ما هذا هذه المستخدم المستخدمة",
    ),
)
