//! The vocabulary of generated titles, in English and Korean.

use super::TmdbKind;
use crate::server::Call;

#[derive(Clone, Copy)]
pub enum Language {
    English,
    Korean,
    Other,
}

impl Language {
    pub fn of(call: &Call) -> Self {
        Self::from_tag(call.param("language").unwrap_or_default())
    }

    pub fn from_tag(tag: &str) -> Self {
        match tag.split('-').next() {
            Some("" | "en") => Self::English,
            Some("ko") => Self::Korean,
            _ => Self::Other,
        }
    }
}

#[rustfmt::skip]
pub const ADJECTIVES: [(&str, &str); 24] = [
    ("Quiet", "고요한"), ("Last", "마지막"), ("Paper", "종이"), ("Winter", "겨울"),
    ("Hidden", "숨겨진"), ("Golden", "황금빛"), ("Distant", "머나먼"), ("Midnight", "한밤의"),
    ("Forgotten", "잊힌"), ("Blue", "푸른"), ("Sleeping", "잠든"), ("Glass", "유리"),
    ("Northern", "북쪽"), ("Little", "작은"), ("Endless", "끝없는"), ("Crimson", "붉은"),
    ("Second", "두 번째"), ("Moonlit", "달빛"), ("Wandering", "떠도는"), ("Summer", "여름"),
    ("Silver", "은빛"), ("Borrowed", "빌린"), ("Misty", "안개 속"), ("Burning", "불타는"),
];

#[rustfmt::skip]
pub const NOUNS: [(&str, &str); 24] = [
    ("Lighthouse", "등대"), ("Orchard", "과수원"), ("Harbour", "항구"), ("Library", "도서관"),
    ("Garden", "정원"), ("Station", "정거장"), ("Island", "섬"), ("Kingdom", "왕국"),
    ("Orchestra", "악단"), ("River", "강"), ("Bakery", "빵집"), ("Observatory", "천문대"),
    ("Circus", "서커스"), ("Valley", "골짜기"), ("Ferry", "나룻배"), ("Letter", "편지"),
    ("Market", "시장"), ("Forest", "숲"), ("Theatre", "극장"), ("Bridge", "다리"),
    ("Planet", "행성"), ("Hotel", "호텔"), ("Compass", "나침반"), ("Village", "마을"),
];

pub const HEROES: [(&str, &str); 7] = [
    ("A retired detective", "은퇴한 형사가"),
    ("A young cartographer", "젊은 지도 제작자가"),
    ("A night-shift baker", "밤마다 빵을 굽는 제빵사가"),
    ("A pianist who has lost her nerve", "무대가 두려워진 피아니스트가"),
    ("The last postman in town", "마을의 마지막 집배원이"),
    ("A homesick astronaut", "고향이 그리운 우주비행사가"),
    ("An apprentice clockmaker", "견습 시계공이"),
];

pub const PLOTS: [(&str, &str); 9] = [
    ("returns home to settle an old debt", "오래된 빚을 갚으러 고향으로 돌아온다"),
    ("finds a letter dated next spring", "내년 봄 날짜가 적힌 편지를 발견한다"),
    ("has one night to keep a promise", "하룻밤 안에 약속을 지켜야 한다"),
    ("inherits a house that is on no map", "지도에 없는 집을 물려받는다"),
    ("follows a radio signal across the sea", "라디오 신호를 따라 바다를 건넌다"),
    ("joins forces with a lifelong rival", "평생의 맞수와 손을 잡는다"),
    ("is mistaken for a famous thief", "유명한 도둑으로 오해받는다"),
    ("sets out to find a missing sister", "사라진 동생을 찾아 길을 떠난다"),
    ("wakes to a city without clocks", "시계가 사라진 도시에서 눈을 뜬다"),
];

/// TMDB's id, the English name and the Korean name.
pub type Genre = (u32, &'static str, &'static str);

#[rustfmt::skip]
const MOVIE_GENRES: &[Genre] = &[
    (28, "Action", "액션"), (12, "Adventure", "모험"), (16, "Animation", "애니메이션"),
    (35, "Comedy", "코미디"), (80, "Crime", "범죄"), (99, "Documentary", "다큐멘터리"),
    (18, "Drama", "드라마"), (10751, "Family", "가족"), (14, "Fantasy", "판타지"),
    (36, "History", "역사"), (27, "Horror", "공포"), (10402, "Music", "음악"),
    (9648, "Mystery", "미스터리"), (10749, "Romance", "로맨스"), (878, "Science Fiction", "SF"),
    (10770, "TV Movie", "TV 영화"), (53, "Thriller", "스릴러"), (10752, "War", "전쟁"),
    (37, "Western", "서부"),
];

#[rustfmt::skip]
const TV_GENRES: &[Genre] = &[
    (10759, "Action & Adventure", "액션과 모험"), (16, "Animation", "애니메이션"),
    (35, "Comedy", "코미디"), (80, "Crime", "범죄"), (99, "Documentary", "다큐멘터리"),
    (18, "Drama", "드라마"), (10751, "Family", "가족"), (10762, "Kids", "어린이"),
    (9648, "Mystery", "미스터리"), (10763, "News", "뉴스"), (10764, "Reality", "리얼리티"),
    (10765, "Sci-Fi & Fantasy", "SF와 판타지"), (10766, "Soap", "연속극"), (10767, "Talk", "토크"),
    (10768, "War & Politics", "전쟁과 정치"), (37, "Western", "서부"),
];

pub fn genres(kind: TmdbKind) -> &'static [Genre] {
    kind.pick(MOVIE_GENRES, TV_GENRES)
}
