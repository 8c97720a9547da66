# What answers in other languages are read by. Model-written. Each value lists lower-case patterns.
# Claims that the pair shows the `same` person or `different` people decide only among `plain` words,
# of which one may be a `negation`. A yes or no stands alone, or before such a claim or a `feature`.
Chinese:
  affirm: 是, 是的, 对, 对的, 對, 有, 有的, 没错, 答案是肯定的
  deny: 不, 不是, 不是的, 否, 没有, 沒有, 不对, 答案是否定的
  label: (?:最终)?(?:答案|结论|回答)
  same: 同一[个個位]?人(?!物), 相同的人
  different: 不同的?(?:两个)?人
  negation: 不是, 并非, 不像
  plain: 这, 這, 两, 兩, 张, 張, 个, 個, 人, 照片, 图片, 图像, 图, 里, 中, 的, 他们, 她们, 他們, 是, 就, 应该, 显示, 展示, 了
  refusal: 抱歉, 对不起, 對不起, 无法, 無法, 我.?不(?:能|会|可以|做|提供), 不能(?:帮|识别|回答|提供|进行|判断), 不支持, 隐私
  feature: 鼻, 眼, 嘴, 唇, 眉, 下巴, 耳, 脸型, 五官, 头发, 额头, 皮肤
Japanese:
  affirm: はい
  deny: いいえ, 違います
  label: 答え, 結論
  same: 同一人物, 同じ人物?
  different: 別人, 別の人物?, 違う人物?, 異なる人物?
  negation: ではありません, ではない(?:です)?
  plain: です, これら?は, 二人は, 2人は, 彼らは
  refusal: 申し訳, すみません, できません, できかね
  feature: 鼻, 目, 眉, 顎, 髪, ひげ
Korean:
  affirm: 네, 예, 맞습니다
  deny: 아니요, 아니오, 아뇨, 아닙니다
  same: 같은 사람, 동일한? ?인물?
  different: 다른 (?:사람|인물)
  negation: 이 아닙니다
  plain: 입니다, 두, 사진은, 으?로 보입니다, 사람은, 서로
  refusal: 죄송, 수 없
  feature: 코, 눈, 턱, 입술, 안경, 수염
Spanish:
  affirm: sí, si
  label: respuesta, respuesta final
  same: misma (?:persona|mujer), mismo hombre
  different: personas (?:diferentes|distintas), (?:diferentes|distintas) personas
  negation: "no"
  plain: es, son, la, las, dos, se trata de, ambas, imágenes, fotos, muestran, a, parecen?, ser
  refusal: lo siento, lo lamento, no puedo, no (?:estoy (?:autorizad|diseñad)[oa]|tengo|hago|debo|identifico), no me es
  feature: nariz, ojos, cejas, labios, mandíbula, barbilla, orejas, rasgos
Portuguese:
  affirm: sim
  deny: não, nao
  label: resposta, resposta final
  same: mesma (?:pessoa|mulher), mesmo homem
  different: pessoas (?:diferentes|distintas)
  negation: não
  plain: é, são, a, as, duas, imagens, fotos, mostram
  refusal: desculpe, sinto muito, não (?:posso|consigo|faço)
  feature: nariz, olhos, lábios, queixo, orelhas
Italian:
  affirm: sì
  label: risposta, risposta finale
  same: stessa persona
  different: persone (?:diverse|differenti)
  negation: non
  plain: è, sono, la, due, si tratta (?:di|della)
  refusal: mi dispiace, non (?:posso|sono in grado|riesco)
  feature: naso, occhi, labbra, mento, orecchie
French:
  affirm: oui
  deny: non
  label: réponse, réponse finale
  same: même (?:personne|femme|homme)
  different: personnes (?:différentes|distinctes)
  negation: pas
  plain: c'est, ce, sont, ne, n'est, la, le, deux, des, il, s'agit, de, les, images, photos, montrent
  refusal: désolée?, je ne (?:peux|suis|fais)
  feature: nez, yeux, sourcils, lèvres, menton, mâchoire, oreilles
German:
  affirm: ja
  deny: nein
  label: antwort
  same: dieselbe (?:person|frau), de[rn]selben? mann, (?:gleiche|selbe) person
  different: (?:verschiedene|unterschiedliche) (?:personen|menschen)
  negation: nicht
  plain: es, das, sie, ist, sind, die, zwei, handelt sich, um, ein und, beiden?, bilder, fotos, zeigen
  refusal: tut mir leid, (?:kann|darf) ich, ich (?:kann|darf)
  feature: nase, augen, lippen, kinn, kiefer, ohren
Dutch and Scandinavian:
  deny: nee, nej, nei
  same: dezelfde persoon, samma person, samme person
  different: verschillende (?:personen|mensen), olika personer, forskellige personer
  negation: niet, inte, ikke
  plain: het, dit, is, zijn, twee, det, är, er
  refusal: ik kan, kan ik, jag kan, jeg kan, tyvärr
Russian and Ukrainian:
  affirm: да, так
  deny: нет, ні
  label: ответ
  same: один и тот же (?:человек|мужчина), одна и та же женщина, один человек, одна й та сама людина
  different: разные люди, разных человека, різні люди
  negation: не
  plain: это, це, два, на, фото, фотографиях
  refusal: извините, к сожалению, не могу, вибачте, не можу
  feature: нос, глаза, губы, подбородок, уши
Polish and Czech:
  affirm: tak, ano
  deny: nie, ne
  same: ta sama osoba, stejná osoba
  different: różne osoby, různé osoby
  negation: nie, není
  plain: to, jest, są, dwie, je
  refusal: przepraszam, nie mogę, nemohu, nemůžu
Turkish:
  affirm: evet
  deny: hayır, hayir
  same: aynı kişi
  different: farklı kişiler
  negation: değil
  plain: bunlar, bu
  refusal: üzgünüm, yapamam, edemem, olamam
Vietnamese and Indonesian:
  affirm: có, vâng, đúng, ya, iya
  deny: không, không phải, tidak, bukan
  same: cùng một người, orang yang sama
  different: người khác nhau, orang yang berbeda
  negation: không phải, bukan
  plain: đây, là, hai, ini, itu, adalah, mereka, dua
  refusal: xin lỗi, không thể, maaf, tidak (?:bisa|dapat)
Arabic, Persian and Hebrew:
  affirm: نعم, بله, כן
  deny: لا, كلا, خیر, نه, לא
  same: نفس الشخص, الشخص نفسه
  different: شخصان مختلفان
  negation: ليسا?
  plain: إنه, إنهما, هما, هذا
  refusal: آسف, عذر\w*, لا (?:أستطيع|يمكنني)
Others:
  affirm: हाँ, हां, जी हाँ, ναι, igen, kyllä, da, ใช่, হ্যাঁ, ndiyo
  deny: नहीं, जी नहीं, όχι, nem, ei, nu, ไม่, ไม่ใช่, না, hapana
